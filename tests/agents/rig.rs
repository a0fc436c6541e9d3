//! Points each real agent at the scripted model, in a HOME of its own and with dummy keys.

use serde_json::{Value, json};

use crate::support::model::{Model, Turn};
use crate::support::real::with_agent;
use crate::support::{Lane, World, eventually};

pub struct Rig {
    pub world: World,
    pub model: Model,
    pub agent: &'static str,
}

pub fn with(agent: &'static str, test: impl FnOnce(&Rig)) {
    with_variables(agent, &[], test);
}

pub fn with_variables(agent: &'static str, variables: &[(&str, &str)], test: impl FnOnce(&Rig)) {
    let program = agent.split('-').next().unwrap();
    with_agent(program, |mut world| {
        for (name, value) in variables {
            world.env.insert(name.to_string(), value.to_string());
        }
        let mut rig = Rig {
            world,
            model: Model::start(),
            agent,
        };
        rig.prepare(program);
        test(&rig);
    });
}

/// The first is the rig's own agent.
pub fn with_all(agents: &[&'static str], test: impl FnOnce(&Rig)) {
    with_agent(agents[0], |world| {
        let mut rig = Rig {
            world,
            model: Model::start(),
            agent: agents[0],
        };
        for agent in agents {
            rig.prepare(agent);
        }
        test(&rig);
    });
}

impl Rig {
    fn prepare(&mut self, program: &str) {
        let (world, url) = (&mut self.world, &self.model.url);
        let (repo, v1) = (world.repo.display().to_string(), format!("{url}/v1"));
        let mut variables = Vec::new();
        let mut set = |names: &str, value: &str| {
            variables.extend(
                names
                    .split(' ')
                    .map(|name| (name.to_owned(), value.to_owned())),
            )
        };
        match program {
            "pi" => {
                world.give_pi_a_model("home", &v1, "dummy");
                set("PI_OFFLINE", "1");
            }
            "claude" => {
                const KEY: &str = "dummy-key-of-twenty-or-more";
                let approved = json!({"approved": [&KEY[KEY.len() - 20..]]});
                let state = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": approved, "projects": {repo: {"hasTrustDialogAccepted": true}}});
                world.put("home/.claude.json", &state.to_string());
                // Left to itself it asks a model, and not the user, whether a command may run.
                world.configure("agents.claude.argv = ['claude', '--permission-mode', 'manual']");
                set("ANTHROPIC_BASE_URL", url);
                set("ANTHROPIC_API_KEY", KEY);
                set(
                    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_AUTOUPDATER DISABLE_TELEMETRY",
                    "1",
                );
            }
            "codex" => {
                let config = format!(
                    "model = 'm1'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false
                    [model_providers.mock]\nname = 'mock'\nbase_url = '{v1}'\nwire_api = 'responses'\nenv_key = 'MOCK_KEY'
                    [projects.'{repo}']\ntrust_level = 'trusted'\n"
                );
                world.put("home/.codex/config.toml", &config);
                set("MOCK_KEY", "dummy");
            }
            "opencode" => {
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": v1, "apiKey": "dummy"}, "models": {"m1": {}}});
                set("OPENCODE_CONFIG_CONTENT", &json!({"model": "mock/m1", "provider": {"mock": provider}, "permission": {"bash": "ask"}}).to_string());
                set(
                    "OPENCODE_DISABLE_AUTOUPDATE OPENCODE_DISABLE_MODELS_FETCH OPENCODE_DISABLE_DEFAULT_PLUGINS OPENCODE_DISABLE_LSP_DOWNLOAD",
                    "1",
                );
                // It would spend a minute trying to fetch its plugin package.
                set("npm_config_offline", "true");
            }
            "copilot" => {
                set("COPILOT_PROVIDER_BASE_URL", &v1);
                set("COPILOT_MODEL", "m1");
                set("COPILOT_OFFLINE", "true");
            }
            "qwen" => {
                // Left to itself it asks a model, and not the user, whether a command may run.
                let settings = json!({"tools": {"approvalMode": "default"}});
                world.put("home/.qwen/settings.json", &settings.to_string());
                set("OPENAI_BASE_URL", &v1);
                set("OPENAI_API_KEY", "dummy");
                set("OPENAI_MODEL", "m1");
            }
            "cline" => {
                world.sh(&format!(
                    "cline auth -p openai-compatible -k dummy -m m1 -b {v1}"
                ));
                set("CLINE_PROVIDER", "openai-compatible");
                set("CLINE_API_KEY", "dummy");
            }
            "omp" => {
                let provider = json!({"baseUrl": v1, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m1"}, {"id": "m2"}]});
                let models = json!({"providers": {"mock": provider}});
                world.put("home/.omp/agent/models.yml", &models.to_string());
            }
            "dsh" => {
                set("DSH_HOME", &format!("{}/.dsh", world.env["HOME"]));
                set("DEEPSEEK_BASE_URL", &v1);
                set("DEEPSEEK_API_KEY", "dummy");
            }
            "goose" => {
                set("GOOSE_PROVIDER", "openai");
                set("GOOSE_MODEL", "m1");
                set("GOOSE_MODE", "approve");
                set("GOOSE_DISABLE_KEYRING", "1");
                set("OPENAI_HOST", url);
                set("OPENAI_API_KEY", "dummy");
            }
            "droid" => {
                let model = json!({"id": "custom:m1", "model": "m1", "displayName": "m1", "baseUrl": v1, "apiKey": "dummy", "provider": "generic-chat-completion-api"});
                let settings = json!({"customModels": [model], "sessionDefaultSettings": {"model": "custom:m1"}});
                world.put("home/.factory/settings.json", &settings.to_string());
                set("FACTORY_API_KEY", "fk-dummy");
            }
            "kilo" => {
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": v1, "apiKey": "dummy"}, "models": {"m1": {}}});
                let config = json!({"model": "mock/m1", "provider": {"mock": provider}, "permission": {"bash": "ask"}});
                set("KILO_CONFIG_CONTENT", &config.to_string());
                set("npm_config_offline", "true");
            }
            "crush" => {
                let models = json!([{"id": "m1", "name": "m1", "context_window": 100_000, "default_max_tokens": 1_000}]);
                let provider = json!({"type": "openai-compat", "base_url": v1, "api_key": "dummy", "models": models});
                let model = json!({"provider": "mock", "model": "m1"});
                let options =
                    json!({"disable_provider_auto_update": true, "disable_metrics": true});
                let config = json!({"options": options, "providers": {"mock": provider}, "models": {"large": model, "small": model}});
                world.put("home/.config/crush/crush.json", &config.to_string());
            }
            "openclaw" => {
                let provider = json!({"baseUrl": v1, "apiKey": "dummy", "api": "openai-completions", "models": [{"id": "m1", "name": "m1"}]});
                let config = json!({
                    "gateway": {"mode": "local", "auth": {"mode": "token", "token": "dummy-token"}},
                    "models": {"providers": {"mock": provider}},
                    "agents": {"defaults": {"model": {"primary": "mock/m1"}, "skipBootstrap": true}},
                    "tools": {"toolSearch": false, "exec": {"ask": "always", "security": "allowlist"}},
                });
                world.put("home/.openclaw/openclaw.json", &config.to_string());
            }
            _ => {
                let security = json!({"auth": {"selectedType": "gemini-api-key"}});
                let settings = json!({"security": security, "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, "model": {"name": "m1"}});
                world.put("home/.gemini/settings.json", &settings.to_string());
                world.put(
                    "home/.gemini/trustedFolders.json",
                    &json!({repo: "TRUST_FOLDER"}).to_string(),
                );
                set("GOOGLE_GEMINI_BASE_URL", url);
                set("GEMINI_API_KEY", "dummy");
            }
        }
        world.env.extend(variables);
    }

    pub fn open(&self, args: &[&str]) -> Lane<'_> {
        self.world.open(&[&["--agent", self.agent], args].concat())
    }

    /// A call of the agent's shell tool, such that its own permission system asks.
    pub fn shell(&self, command: &str) -> Turn {
        match self.agent.split('-').next().unwrap() {
            "claude" => Turn::Call("Bash", json!({"command": command})),
            "codex" => Turn::Call(
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "The test says so"}),
            ),
            "gemini" | "qwen" => Turn::Call("run_shell_command", json!({"command": command})),
            "cline" => Turn::Call("run_commands", json!({"commands": [command]})),
            "goose" => Turn::Call("shell", json!({"command": command})),
            // OpenClaw stays in its own workspace, and only tells the model of the worktree.
            "openclaw" => Turn::Call(
                "exec",
                json!({"command": command, "workdir": self.world.root.join("repo.lanes/a")}),
            ),
            "dsh" => Turn::Call(
                "bash",
                json!({"command": command, "description": "The test says so", "sandbox_permissions": "danger-full-access", "justification": "The test says so"}),
            ),
            "droid" => Turn::Call(
                "Execute",
                json!({"command": command, "summary": "The test says so", "riskLevel": "medium", "riskLevelReason": "It writes"}),
            ),
            "opencode" | "kilo" | "copilot" | "crush" => Turn::Call(
                "bash",
                json!({"command": command, "description": "The test says so"}),
            ),
            _ => Turn::Call("bash", json!({"command": command})),
        }
    }

    /// The results of the tools that Pi has called since `cue`, once it has finished.
    pub fn results(&self, lane: &Lane, cue: &str) -> Vec<String> {
        self.heard(lane, cue);
        lane.wait("settled");
        let request: Value = serde_json::from_str(&self.heard(lane, cue)).unwrap();
        let messages = request["messages"].as_array().unwrap();
        let since = messages
            .iter()
            .rposition(|message| message["role"] == "user");
        let results = messages[since.unwrap()..].iter();
        let results = results.filter(|message| message["role"] == "tool");
        results
            .map(|message| message["content"].as_str().unwrap().into())
            .collect()
    }

    /// Waits for the model to be asked, and returns the newest request.
    #[track_caller]
    pub fn heard(&self, lane: &Lane, cue: &str) -> String {
        eventually(|| {
            self.model.requests(cue).pop().ok_or_else(|| {
                format!(
                    "the model never heard {cue}: {}\n{}",
                    lane.show(),
                    lane.screen()
                )
            })
        })
    }

    /// Sends a message that the model answers with `turns`.
    #[track_caller]
    pub fn tell(&self, lane: &Lane, cue: &str, turns: impl IntoIterator<Item = Turn>) -> String {
        let sent = lane.sluice("send", &[self.model.on(cue, turns)]);
        assert!(
            sent.stdout.starts_with("accepted"),
            "{}{}\n{}",
            sent.stdout,
            sent.stderr,
            lane.screen()
        );
        self.heard(lane, cue)
    }
}
