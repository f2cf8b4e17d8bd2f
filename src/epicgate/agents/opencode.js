// `epicgate init --agent opencode` wrote this plugin. It shows each command and
// edit to epicgate's guard, since opencode has no hooks that run a command.
import { execFile } from "node:child_process";
import { resolve } from "node:path";

const PROGRAM = "epicgate";
const TOOLS = [];
const REFUSED = 2;

export const Epicgate = async ({ directory, worktree }) => {
  const program = PROGRAM.includes("/") ? resolve(worktree, PROGRAM) : PROGRAM;

  // Resolves to the reason for a refusal. A guard that cannot run refuses nothing.
  const ask = (event, call, args) =>
    new Promise((answer) => {
      if (!TOOLS.includes(call.tool)) return answer("");
      const guard = execFile(
        program,
        ["guard", "opencode"],
        { timeout: 90_000 },
        (error, _, said) => answer(error?.code === REFUSED ? said : ""),
      );
      guard.stdin?.on("error", () => {});
      guard.stdin?.end(
        JSON.stringify({
          hook_event_name: event,
          session_id: call.sessionID,
          cwd: directory,
          tool_name: call.tool,
          tool_input: args,
        }),
      );
    });

  return {
    "tool.execute.before": async (call, { args }) => {
      const reason = await ask("tool.execute.before", call, args);
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": async (call) => {
      await ask("tool.execute.after", call, call.args);
    },
  };
};
