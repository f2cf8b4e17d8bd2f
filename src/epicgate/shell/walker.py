"""Walks the syntax tree of one script, keeping track of its folder and variables."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

from tree_sitter import Node

from epicgate.shell.calls import (
    REDIRECTION,
    UNKNOWN,
    Call,
    Pattern,
    expand_braces,
    has_wildcard,
    listed_words,
)
from epicgate.shell.grammar import parse, text_of

# While a word is built, private characters stand for those that quoting has made plain.
_SPECIAL, _PLAIN = (
    "{},*? \t\n",
    "\U000f0000\U000f0001\U000f0002\U000f0003\U000f0004\U000f0005\U000f0006\U000f0007",
)
_QUOTE, _UNQUOTE = str.maketrans(_SPECIAL, _PLAIN), str.maketrans(_PLAIN, _SPECIAL)
_WRITING = (">", ">>", ">|", "&>", "&>>", ">&")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
# What stands in one of these may not run, or may fail and leave the line a success.
_OPTIONAL = [
    "if_statement",
    "case_statement",
    "for_statement",
    "c_style_for_statement",
    "while_statement",
    "negated_command",
    "function_definition",
    "command_substitution",
    "process_substitution",
    "ERROR",
]
_TESTS = ("[", "[[", "!", "test", "command", "which", "type", "hash")
_MOST_STEPS = 2000  # past this, loops are read once
_LONGEST_VALUE = 1 << 16


def outermost_calls(line: str, cwd: str, env: Mapping[str, str], live: bool) -> list[Call]:
    """Lists the calls that the line itself makes, as if every branch were taken."""
    walker = _Walker(cwd, env, live)
    walker.walk(parse(line))
    return walker.calls


def top_level_commands(script: str, cwd: str, env: Mapping[str, str]) -> list[Call]:
    """Implements `reader.split_commands`."""
    walker, commands, root = _Walker(cwd, env, live=False), [], parse(script)
    for node in [root] if root.has_error else _sequence(root):
        before, text = len(walker.calls), text_of(node).strip()
        whole = Call((), walker.folders[-1], walker.env, walker.certain, text=text)
        walker.walk(node)
        made = walker.calls[before:]
        if _needs_shell(node):
            commands.append(whole)
        elif made:
            start = next(child for child in node.children if child.type == "command_name").start_byte
            commands.append(made[0]._replace(text=(node.text or b"")[start - node.start_byte :].decode()))
    return commands


def _sequence(node: Node) -> Iterator[Node]:
    """Yields the statements that run one after another, each only if the one before it succeeded."""
    links = _links(node) if node.type == "list" else node.children
    if any(link.type in ("||", "&") for link in links) or (node.type == "list" and _is_test(links[0])):
        yield node
        return
    for link in links:
        if link.is_named and link.type != "comment":
            yield from _sequence(link) if link.type == "list" else [link]


def _needs_shell(node: Node) -> bool:
    if node.type not in ("command", "variable_assignment", "variable_assignments", "declaration_command"):
        return True
    pending = [node]
    while pending:
        kind = (part := pending.pop()).type
        if kind.endswith(("expansion", "substitution", "redirect")):
            return True
        pending += part.named_children
    return False


def _links(node: Node) -> list[Node]:
    """Returns a list's or a pipeline's commands and operators, which the grammar nests to the left."""
    links = node.children[::-1]
    while links[-1].type == node.type and links[-1].children:
        links += links.pop().children[::-1]
    return links[::-1]


def _is_test(node: Node) -> bool:
    return (text_of(node).split(None, 1) or [""])[0] in _TESTS


class _Walker:
    def __init__(self, cwd: str, env: Mapping[str, str], live: bool) -> None:
        self.calls: list[Call] = []
        self.folders = [cwd]  # the last is the working folder
        self.variables = dict(env)
        self.env = dict(env)  # the variables that are exported; replaced, never changed in place
        self.functions: set[str] = set()
        self.live = live
        self.optional = 0  # how many optional parts stand around the node
        self.lost = False  # the script may have ended, or moved to a folder that we cannot tell
        self.steps = 0

    @property
    def certain(self) -> bool:
        return not self.optional and not self.lost

    @contextmanager
    def _optional(self, optional: bool = True) -> Iterator[None]:
        self.optional += optional
        yield
        self.optional -= optional

    def walk(self, node: Node, redirects: tuple[Node, ...] = (), stdin: str = "") -> None:
        with self._optional(node.type in _OPTIONAL):
            self._statement(node, redirects, stdin)

    def _statement(self, node: Node, redirects: tuple[Node, ...], stdin: str) -> None:
        kind = node.type
        if kind == "command":
            self._command(node, redirects, stdin)
        elif kind == "redirected_statement" and (body := node.child_by_field_name("body")):
            self.walk(body, (*(child for child in node.named_children if child != body), *redirects), stdin)
        elif kind in ("list", "pipeline") and node.named_children:
            self._chain(node, redirects, stdin)
        elif redirects:
            self._redirect(redirects)
            self.walk(node)
        elif kind == "file_redirect":
            self._redirect((node,))
        elif kind == "variable_assignment":
            self._assign(node)
        elif kind == "declaration_command" and text_of(node).startswith("export"):
            for child in node.named_children:
                self._export(self._assign(child) if child.type == "variable_assignment" else text_of(child))
        elif kind == "for_statement":
            values = [word for value in node.children_by_field_name("value") for word in self._words(value)]
            variable = node.child_by_field_name("variable")
            self._loop(node, text_of(variable) if variable else "", values)
        elif kind == "while_statement" and stdin and (name := _variable_read_by(node)):
            self._loop(node, name, listed_words(stdin))
        elif kind in _SUBSHELLS:
            with self._subshell():
                for child in node.named_children:
                    self.walk(child)
        else:
            if kind == "function_definition" and (function := node.child_by_field_name("name")):
                self.functions.add(text_of(function))
            children = node.children
            for child, following in zip(children, [*children[1:], node], strict=False):
                if child.is_named:
                    with self._optional(following.type == "&"):
                        self.walk(child)

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        """Makes changes to the folder and the variables end with the block."""
        kept = self.folders, self.variables, self.env, self.lost
        self.folders, self.variables = self.folders[-1:], dict(self.variables)
        yield
        self.folders, self.variables, self.env, self.lost = kept

    def _chain(self, node: Node, redirects: tuple[Node, ...], stdin: str) -> None:
        """Walks a list or a pipeline. The grammar gives it a redirection that is the last command's."""
        links = _links(node)
        commands = [link for link in links if link.is_named and link.type != "comment"]
        # `a || exit 1` needs `a` to succeed. `a || b` and `[ -f x ] && a` do not.
        fallbacks = [after for link, after in pairwise(links) if link.type == "||"]
        optional = not all(re.fullmatch(r"exit [1-9]\d*", text_of(each)) for each in fallbacks)
        for link in commands:
            before = len(self.calls)
            with self._optional(optional or link in fallbacks[-1:]):
                self.walk(link, redirects if link is commands[-1] else (), stdin)
            optional = optional or (node.type == "list" and _is_test(link))
            stdin = (self._printed(before) or UNKNOWN) if node.type == "pipeline" else ""

    def _command(self, node: Node, redirects: tuple[Node, ...], stdin: str) -> None:
        words, env = list[str](), self.env
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                redirects += (child,)
            elif child.type == "variable_assignment":
                with self._subshell():
                    name = self._assign(child)
                    env = {**env, name: self.variables[name]}
            else:
                words += self._words(child)
        more, given, followers = self._redirect(redirects)
        if words[:1] in (["{"], ["}"]):  # the grammar takes a group after `!` for commands of these names
            words, self.lost = words[1:], True
        if words := words + more:
            self._run(Call(tuple(words), self.folders[-1], env, self.certain, stdin=given or stdin))
        for follower in followers:
            self.walk(follower, stdin=given if follower.type == "pipeline" else "")

    def _redirect(self, redirects: tuple[Node, ...]) -> tuple[list[str], str, list[Node]]:
        """Lists the redirections' writes, and returns the extra words, standard input and later commands.

        The grammar files under a redirection the command's later words, and what follows a `<<EOF` on its
        line.
        """
        words, stdin, followers = list[str](), "", list[Node]()
        pending = list(redirects)
        while pending:
            node = pending.pop(0)
            if node.type == "file_redirect":
                targets = [self._words(each) for each in node.children_by_field_name("destination")]
                if targets[:1] == [["!"]]:  # zsh's `>! file`
                    del targets[0]
                words += [word for later in targets[1:] for word in later]
                operator = next((child.type for child in node.children if not child.is_named), "")
                for target in targets[0] if targets else ():
                    if operator in _WRITING and not (operator == ">&" and target.isdigit()):
                        written = (
                            (REDIRECTION, target, "--append") if ">>" in operator else (REDIRECTION, target)
                        )
                        self.calls.append(Call(written, self.folders[-1], certain=False))
                    elif operator == "<":
                        stdin = f"{UNKNOWN}{target}"
            elif node.type == "herestring_redirect" and node.named_children:
                stdin = " ".join(self._words(node.named_children[-1]))
            elif node.type == "heredoc_redirect":
                arguments = node.children_by_field_name("argument")
                for child in node.named_children:
                    if child.type == "heredoc_body":
                        stdin = text_of(child)
                        self.walk(child)
                    elif child.type.endswith("_redirect"):
                        pending.append(child)
                    elif child in arguments:
                        words += self._words(child)
                    else:
                        followers.append(child)
        return words, stdin, followers

    def _run(self, call: Call) -> None:
        self.steps += 1
        program, *arguments = call.words
        if program in ("cd", "pushd", "popd"):
            self._move(program, [word for word in arguments if word == "-" or not word.startswith("-")])
            return
        self.calls.append(call._replace(wraps=True, certain=False) if program in self.functions else call)
        if program in ("source", ".", "eval", "alias"):  # it may change where programs are found
            self.env = {**self.env, "PATH": UNKNOWN}
        if program in ("exit", "return") and arguments in ([], ["0"]):
            self.lost = True

    def _move(self, program: str, operands: list[str]) -> None:
        target = operands[0] if operands else os.path.expanduser("~")
        if program == "popd" or target == "-":
            self.folders = self.folders[:-1] or self.folders
        elif UNKNOWN in target:  # assume the worst: that it stays in this repository
            self.lost = True
        else:
            self.folders.append(os.path.normpath(os.path.join(self.folders[-1], target)))

    def _assign(self, node: Node) -> str:
        """Sets a variable, and returns its name."""
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        text = self._spell(value).translate(_UNQUOTE) if value else ""
        self.variables[name] = text if len(text) < _LONGEST_VALUE else UNKNOWN
        if name in self.env or name == "PATH":
            self._export(name)
        return name

    def _export(self, name: str) -> None:
        if name in self.variables:
            self.env = {**self.env, name: self.variables[name]}

    def _loop(self, node: Node, name: str, values: list[str]) -> None:
        body = node.child_by_field_name("body")
        here = Call(("for",), self.folders[-1])
        found = [
            each for word in values for each in (here.paths(word) if isinstance(word, Pattern) else [word])
        ]
        for value in found or [UNKNOWN]:
            self.steps += 1
            if body:
                self.variables[name] = value
                self.walk(body)
            if self.steps > _MOST_STEPS:
                break

    def _words(self, node: Node) -> list[str]:
        spelled = self._spell(node)
        parts = [part for part in spelled.replace("\n", " ").replace("\t", " ").split(" ") if part]
        if not parts and node.type in ("string", "raw_string"):
            return [""]
        return [
            (Pattern if self.live and has_wildcard(word) else str)(word.translate(_UNQUOTE))
            for part in parts
            for word in expand_braces(part)
        ]

    def _spell(self, node: Node) -> str:
        """Returns a word's text, with what is quoted made plain, and walks the substitutions in it."""
        kind, text = node.type, text_of(node)
        if kind in ("concatenation", "command_name"):
            return "".join(map(self._spell, node.children))
        if kind == "raw_string":
            return text[1:-1].translate(_QUOTE)
        if kind == "ansi_c_string":
            return text[2:-1].replace("\\n", "\n").replace("\\t", "\t").replace("\\'", "'").translate(_QUOTE)
        if kind == "string":
            return self._double_quoted(node)
        if kind in ("simple_expansion", "expansion"):
            return self._variable(node)
        if kind == "command_substitution":
            return self._output(node)
        if node.named_children:
            self.walk(node)
            return UNKNOWN
        if text == "~" or text.startswith("~/"):
            text = os.path.expanduser("~") + text[1:]
        if "\\" in text:
            text = re.sub(r"(?s)\\(.)", lambda found: found[1].strip("\n").translate(_QUOTE), text)
        return text

    def _double_quoted(self, node: Node) -> str:
        raw, spelled, start = node.text or b"", "", 1
        expansions = [child for child in node.named_children if child.type != "string_content"]
        for child in (*expansions, None):
            # The grammar may count the white space before an expansion as part of it.
            end = child.end_byte - node.start_byte - len((child.text or b"").lstrip()) if child else -1
            between = raw[start:end].decode(errors="replace")
            spelled += re.sub(r'\\([$`"\\])|\\\n', r"\1", between) if "\\" in between else between
            if child:
                spelled += self._spell(child)
                start = child.end_byte - node.start_byte
        return spelled.translate(_QUOTE)

    def _variable(self, node: Node) -> str:
        name, _, default = text_of(node).strip().strip("${}").partition(":-")
        self.walk(node)
        if name == "PWD":
            return self.folders[-1].translate(_QUOTE)
        if not self.live:
            return self.variables.get(name) or UNKNOWN
        known = self.variables.get(name, os.environ.get(name) if name.isidentifier() else None)
        return known or (default if default and "$" not in default else UNKNOWN)

    def _output(self, node: Node) -> str:
        before = len(self.calls)
        self.walk(node)
        printed = self._printed(before)
        return printed.translate(_QUOTE) if printed.startswith("/") else printed or UNKNOWN

    def _printed(self, since: int) -> str:
        """Returns the output of the last call, if that was listed after `since` and its output is known."""
        from epicgate.shell.outputs import output_of

        return output_of(self.calls[-1]) if self.live and len(self.calls) > since else ""


def _variable_read_by(loop: Node) -> str:
    """Returns the NAME of a `while read NAME` loop, or "" for any other loop."""
    condition = loop.child_by_field_name("condition")
    words = text_of(condition).split() if condition and condition.type == "command" else []
    return words[-1] if "read" in words[:2] else ""
