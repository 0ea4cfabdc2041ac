// Closes two gaps in OpenCode that none of its settings reaches.
export const Perpetuum = async () => ({
  // The shell is denied until here, so it stays so if this file is not loaded.
  config: async (config) => {
    if (process.env.PERPETUUM_ROLE === "worker") config.agent[config.default_agent].permission.bash = "ask"
  },
  "shell.env": async (_, { env }) => {
    for (const name of process.env.PERPETUUM_FOR_START.split(" ")) env[name] = undefined
  },
  // It asks only about a line in which it finds a command, so `> file` alone would run unasked.
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool === "bash") args.command = `true\n${args.command}`
  },
  // With a file, it gives the AGENTS.md beside that, which the worker could have written.
  "tool.execute.after": async ({ tool }, result) => {
    if (tool === "read" && process.env.PERPETUUM_ROLE === "judge")
      result.output = result.output.replace(/\n<system-reminder>\nInstructions from: [^]*$/, "")
  },
})
