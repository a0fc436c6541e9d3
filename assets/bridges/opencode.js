// Sluice's plugin for OpenCode. It reports the state, passes on permission requests and delivers messages.

export const Sluice = async ({ client }) => {
  let session = lane.session;
  let failure, voice, claim, busy = false;
  const children = new Set();
  const dialogs = new Map();
  const spent = new Map();
  const countedSince = Date.now();
  let contextTokens;

  const report = () => {
    const [dialog] = dialogs.values();
    if (dialog) bridge.report("blocked", dialog.title);
    else if (busy) bridge.report("working");
    else failure ? bridge.report("failed", failure) : bridge.report("idle");
  };

  const totals = () => {
    const sum = (key) => [...spent.values()].reduce((total, part) => total + part[key], 0);
    return { input_tokens: sum("input"), output_tokens: sum("output"), cost_usd: sum("cost"), context_tokens: contextTokens };
  };

  const count = (message) => {
    const isOwn = !children.has(message.sessionID);
    // A message goes on with the agent and model of the last one, so that plan mode stays plan mode.
    if (isOwn && message.role === "user") voice = { agent: message.agent, model: message.model };
    if (!message.tokens?.input && !message.tokens?.output) return;
    const { input, output, reasoning, cache } = message.tokens;
    spent.set(message.id, { input: input + cache.read + cache.write, output: output + reasoning, cost: message.cost });
    const last = spent.get(message.id);
    if (isOwn) contextTokens = last.input + last.output;
  };

  // OpenCode also updates old messages, whose usage was counted when they were new.
  const countNew = (message) => {
    if (message.time.created < countedSince) return;
    count(message);
    if (spent.has(message.id)) bridge.signal("usage", totals());
  };

  const enter = (id) => {
    const isOther = id !== session;
    bridge.signal("session", (session = id));
    if (!isOther) return;
    spent.clear();
    contextTokens = undefined;
    bridge.signal("usage_at_start", totals());
  };

  const deliver = async (text) => {
    if (!session) {
      session = (await client.session.create({ body: {}, throwOnError: true })).data.id;
      await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: session } } });
    } else if (!voice) {
      for (const { info } of (await client.session.messages({ path: { id: session }, throwOnError: true })).data) count(info);
      bridge.signal("usage_at_start", totals());
    }
    failure = undefined;
    await client.session.promptAsync({ path: { id: session }, body: { ...voice, parts: [{ type: "text", text }] }, throwOnError: true });
    busy = true;
    report();
  };

  const bridge = openBridge(({ order, id, text }) => {
    if (order === "stop") return session && client.session.abort({ path: { id: session } }).catch(() => {});
    deliver(text).then(
      () => bridge.signal("accepted", id),
      (error) => bridge.signal("refused", { id, reason: error?.data?.message ?? error?.message ?? "OpenCode refused it" }),
    );
  });

  const permit = async ({ id, sessionID, permission, patterns, metadata }) => {
    const answered = new AbortController();
    dialogs.set(id, { title: permission, answered });
    const { answer } = await askAbout("permission", permission, { ...metadata, patterns }, answered.signal);
    if (answered.signal.aborted || answer === "pass") return;
    const body = { response: answer === "allow" ? "once" : "reject" };
    await client.postSessionIdPermissionsPermissionId({ path: { id: sessionID, permissionID: id }, body });
  };

  const finished = new Set();
  const chronicle = ({ callID: id, tool, state }) => {
    if (!["completed", "error"].includes(state.status) || finished.has(id)) return;
    finished.add(id);
    bridge.signal("tool_called", { id, name: tool, input: state.input ?? null });
    bridge.signal("tool_returned", { id, failed: state.status === "error", result: state.output ?? state.error ?? null });
  };

  const dismiss = (id) => {
    dialogs.get(id)?.answered?.abort();
    dialogs.delete(id);
  };

  const hear = ({ type, properties }) => {
    if (type === "session.created" && properties.info.parentID) children.add(properties.info.id);
    if (type === "permission.asked") permit(properties).catch(() => {});
    else if (type === "question.asked") dialogs.set(properties.id, { title: "question" });
    else if (/^(permission|question)\.(replied|rejected)$/.test(type)) dismiss(properties.requestID);
    else if (type === "message.updated") return countNew(properties.info);
    else if (children.has(properties.sessionID ?? properties.info?.sessionID)) return;
    else if (type === "message.part.updated" && properties.part.type === "tool") return chronicle(properties.part);
    else if (type === "message.part.updated") return void (claim = properties.part.time?.end && properties.part.type === "text" ? properties.part.text : claim);
    else if (type === "session.error") {
      const { name, data } = properties.error ?? {};
      if (name === "MessageAbortedError") bridge.signal("interrupted");
      failure = name === "MessageAbortedError" ? undefined : (data?.message ?? name);
    } else if (type === "session.status") {
      const now = properties.status.type !== "idle";
      if (now && !busy) {
        failure = undefined;
        enter(properties.sessionID);
      }
      if (properties.sessionID !== session) return;
      if (busy && !now && claim) bridge.signal("claim", claim);
      if (busy && !now && claim && !failure) bridge.report("done");
      busy = now;
      if (!busy) {
        claim = undefined;
        [...dialogs.keys()].forEach(dismiss);
      }
    } else return;
    report();
  };

  if (session) bridge.signal("usage_at_start", totals());
  report();
  return {
    // In a read-only lane each call is judged below, which lets the commands that only read through.
    config: async (config) => {
      for (const { permission } of [config, ...Object.values(config.agent ?? {})]) {
        for (const name of lane.denied_until_loaded ?? []) delete permission?.[name];
      }
    },
    event: async ({ event }) => hear(event),
    "tool.execute.before": async ({ tool }, { args }) => {
      const { answer, reason } = await askAbout("before", tool, args);
      if (answer === "deny") throw new Error(reason);
    },
  };
};
