"""Reads a command line as bash would, and lists the calls that it may make. Nothing is run."""

import os
import re

from tree_sitter import Node

from epicgate.guard.grammar import parse, text_of
from epicgate.guard.words import UNKNOWN, Call, Pattern, expand_braces, has_wildcard, listed_words
from epicgate.guard.wrappers import Script, unwrap

# While a word is built, private characters stand for those that quoting has made plain.
_SPECIAL, _PLAIN = (
    "{},*? \t\n",
    "\U000f0000\U000f0001\U000f0002\U000f0003\U000f0004\U000f0005\U000f0006\U000f0007",
)
_QUOTE, _UNQUOTE = str.maketrans(_SPECIAL, _PLAIN), str.maketrans(_PLAIN, _SPECIAL)
_WRITING = (">", ">>", ">|", "&>", "&>>", ">&")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_MOST_STEPS = 2000  # past this, loops are read once and scripts are not opened
_LONGEST_VALUE = 1 << 16


def read_calls(line: str, cwd: str) -> list[Call]:
    """Lists the line's calls as if every branch were taken. A redirection into a file becomes a `tee`."""
    reader = _Reader(cwd)
    reader.walk(parse(line))
    return reader.calls


class _Reader:
    def __init__(self, cwd: str) -> None:
        self.calls: list[Call] = []
        self.folders = [cwd]  # the last is the working folder
        self.variables: dict[str, str] = {}
        self.locks: tuple[str, ...] = ()
        self.scripts: list[Script] = []  # those being read, so that one that calls itself ends
        self.steps = 0

    def walk(self, node: Node, redirects: tuple[Node, ...] = (), stdin: str = "") -> None:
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
        elif kind == "for_statement":
            values = [word for value in node.children_by_field_name("value") for word in self._words(value)]
            variable = node.child_by_field_name("variable")
            self._loop(node, text_of(variable) if variable else "", values)
        elif kind == "while_statement" and stdin and (name := _variable_read_by(node)):
            self._loop(node, name, listed_words(stdin))
        elif kind in _SUBSHELLS:
            self._in_subshell(node.named_children)
        else:
            for child in node.named_children:
                self.walk(child)

    def _in_subshell(self, nodes: list[Node], cwd: str = "") -> None:
        """Walks the nodes in a shell of their own, whose folder and variables end with it."""
        kept = self.folders, self.variables
        self.folders, self.variables = [cwd or self.folders[-1]], dict(self.variables)
        for node in nodes:
            self.walk(node)
        self.folders, self.variables = kept

    def _chain(self, node: Node, redirects: tuple[Node, ...], stdin: str) -> None:
        """Walks a list or a pipeline. The grammar gives it a redirection that is the last command's."""
        links = node.named_children[::-1]
        while links[-1].type == node.type and links[-1].named_children:
            links += links.pop().named_children[::-1]
        for link in reversed(links):
            before = len(self.calls)
            self.walk(link, redirects if link is links[0] else (), stdin)
            stdin = (self._printed(before) or UNKNOWN) if node.type == "pipeline" else ""

    def _command(self, node: Node, redirects: tuple[Node, ...], stdin: str) -> None:
        words: list[str] = []
        for child in node.named_children:
            if child.type.endswith("_redirect"):
                redirects += (child,)
            elif child.type == "variable_assignment":
                self._in_subshell([child])
            else:
                words += self._words(child)
        more, given, followers = self._redirect(redirects)
        if words := words + more:
            self._run(Call(tuple(words), self.folders[-1], given or stdin, self.locks))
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
                words += [word for later in targets[1:] for word in later]
                operator = next((child.type for child in node.children if not child.is_named), "")
                for target in targets[0] if targets else ():
                    if operator in _WRITING and not (operator == ">&" and target.isdigit()):
                        self.calls.append(Call(("tee", "--", target), self.folders[-1]))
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
        pending: list[Call | Script] = [call]
        while pending:
            item = pending.pop()
            if isinstance(item, Script):
                self._script(item)
                continue
            itself, inner = unwrap(item)
            if itself is None or itself.program != item.program:
                self.calls.append(item._replace(wraps=True))
            self.calls += [itself] if itself else []
            pending += reversed(inner)

    def _script(self, script: Script) -> None:
        if script not in self.scripts and (self.steps < _MOST_STEPS or not self.scripts):
            locks, self.locks = self.locks, script.locks
            self.scripts.append(script)
            self._in_subshell([parse(script.line)], script.cwd)
            self.scripts.pop()
            self.locks = locks

    def _move(self, program: str, operands: list[str]) -> None:
        target = operands[0] if operands else os.path.expanduser("~")
        if program == "popd" or target == "-":
            self.folders = self.folders[:-1] or self.folders
        elif UNKNOWN not in target:  # otherwise assume the worst: that it stays in this repository
            self.folders.append(os.path.normpath(os.path.join(self.folders[-1], target)))

    def _assign(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        text = self._spell(value).translate(_UNQUOTE) if value else ""
        if name:
            self.variables[text_of(name)] = text if len(text) < _LONGEST_VALUE else UNKNOWN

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
            (Pattern if has_wildcard(word) else str)(word.translate(_UNQUOTE))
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
        known = self.variables.get(name, os.environ.get(name) if name.isidentifier() else None)
        return known or (default if default and "$" not in default else UNKNOWN)

    def _output(self, node: Node) -> str:
        before = len(self.calls)
        self.walk(node)
        printed = self._printed(before)
        return printed.translate(_QUOTE) if printed.startswith("/") else printed or UNKNOWN

    def _printed(self, since: int) -> str:
        """Returns the output of the last call, if that was listed after `since` and its output is known."""
        from epicgate.guard.outputs import output_of

        return output_of(self.calls[-1]) if len(self.calls) > since else ""


def _variable_read_by(loop: Node) -> str:
    """Returns the NAME of a `while read NAME` loop, or "" for any other loop."""
    condition = loop.child_by_field_name("condition")
    words = text_of(condition).split() if condition and condition.type == "command" else []
    return words[-1] if "read" in words[:2] else ""
