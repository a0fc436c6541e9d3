// Sluice's extension for Pi. It gates tool calls and, unless Sluice drives Pi over RPC, reports its state.

function usageOf(context) {
  const usage = { input_tokens: 0, output_tokens: 0, cost_usd: 0 };
  for (const entry of context.sessionManager.getEntries()) {
    // Compactions, and tools that call a model themselves, have usage too.
    const used = entry.message?.usage ?? entry.usage;
    if (!used) continue;
    usage.input_tokens += used.input + used.cacheRead + used.cacheWrite;
    usage.output_tokens += used.output;
    usage.cost_usd += used.cost?.total ?? 0;
  }
  const window = context.getContextUsage();
  return { ...usage, context_tokens: window?.tokens, context_window: window?.contextWindow };
}

function report(pi) {
  let bridge, context, failure, unacknowledged;
  const acknowledge = () => {
    if (unacknowledged) bridge.signal("accepted", unacknowledged);
    unacknowledged = undefined;
  };
  const obey = ({ order, id, text, steer }) => {
    if (order === "stop") return context.abort();
    try {
      unacknowledged = id;
      const busy = !context.isIdle();
      pi.sendUserMessage(text, { deliverAs: steer ? "steer" : "followUp" });
      if (busy) acknowledge();
    } catch (error) {
      unacknowledged = undefined;
      bridge.signal("refused", { id, reason: String(error) });
    }
  };

  pi.on("session_start", (_, started) => {
    context = started;
    bridge?.close();
    bridge = openBridge(obey);
    bridge.signal("session", context.sessionManager.getSessionId());
    bridge.signal("usage_at_start", usageOf(context));
    bridge.report(context.model ? "idle" : "failed", context.model ? null : "it has no model");
  });
  pi.on("session_shutdown", () => bridge?.close());
  pi.on("agent_start", () => {
    failure = undefined;
    bridge.report("working");
    acknowledge();
  });
  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    failure = message.stopReason === "error" ? message.errorMessage : undefined;
    if (message.stopReason === "stop") bridge.signal("claim", message.content.map((part) => part.text ?? "").join(""));
  });
  pi.on("tool_execution_start", ({ toolCallId, toolName, args }, now) => {
    bridge.signal("usage", usageOf(now));
    bridge.signal("tool_called", { id: toolCallId, name: toolName, input: args ?? null });
  });
  pi.on("tool_execution_end", ({ toolCallId, result, isError }) => {
    bridge.signal("tool_returned", { id: toolCallId, failed: isError, result: result?.content ?? null });
  });
  pi.on("turn_end", (_, now) => void bridge.signal("usage", usageOf(now)));
  // `agent_end` also comes between retries. A failed run settles like a good one.
  pi.on("agent_settled", ({ aborted }, now) => {
    bridge.signal("usage", usageOf(now));
    if (aborted) bridge.signal("interrupted");
    failure && !aborted ? bridge.report("failed", failure) : bridge.report("done");
  });
  pi.on("ui_prompt_start", ({ title, kind }) => void bridge?.report("blocked", title ?? kind));
  pi.on("ui_prompt_end", (_, now) => void bridge?.report(now.isIdle() ? "idle" : "working"));
}

export default function (pi) {
  for (const { name, command, args } of lane.mcp ?? []) pi.registerMcpServer(name, { command, args, exposure: "direct" });
  if (!lane.driven) report(pi);

  pi.on("tool_call", async ({ toolName, input }, context) => {
    const note = setTimeout(() => context.ui.setStatus("sluice", `${toolName} waits for approval in the cockpit`), 300);
    const { answer, reason } = await askAbout("gate", toolName, input, context.signal);
    clearTimeout(note);
    context.ui.setStatus("sluice", undefined);
    if (answer !== "allow" && answer !== "pass") return { block: true, reason };
  });
}
