//! Points each real agent at the scripted model, in a HOME of its own and with dummy keys.

use serde_json::json;

use crate::support::model::{Model, Turn};
use crate::support::real::with_agent;
use crate::support::{Lane, World, eventually};

pub struct Rig {
    pub world: World,
    pub model: Model,
    pub agent: &'static str,
}

pub fn with(agent: &'static str, test: impl FnOnce(&Rig)) {
    let program = agent.split('-').next().unwrap();
    with_agent(program, |world| {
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
                let provider = json!({"baseUrl": v1, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m1"}]});
                world.put(
                    "home/.pi/agent/models.json",
                    &json!({"providers": {"mock": provider}}).to_string(),
                );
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
            _ => {
                let security = json!({"auth": {"selectedType": "gemini-api-key"}});
                let settings = json!({"security": security, "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, "model": {"name": "m1"}});
                world.put("home/.gemini/settings.json", &settings.to_string());
                world.put(
                    "home/.gemini/trustedFolders.json",
                    &json!({world.root.display().to_string(): "TRUST_FOLDER"}).to_string(),
                );
                set("GOOGLE_GEMINI_BASE_URL", url);
                set("GEMINI_API_KEY", "dummy");
            }
        }
        world.env.extend(variables);
    }

    pub fn open(&self, args: &[&str]) -> Lane<'_> {
        let lane = self.world.open(&[&["--agent", self.agent], args].concat());
        if self.agent == "codex" && !self.world.sh("cat ~/.codex/config.toml").contains("hooks") {
            lane.wait("waiting");
            lane.await_screen("Trust all");
            lane.keys(&["2"]);
            lane.keys(&["Enter"]);
        }
        lane
    }

    /// A call of the agent's shell tool, such that its own permission system asks.
    pub fn shell(&self, command: &str) -> Turn {
        match self.agent.split('-').next().unwrap() {
            "claude" => Turn::Call("Bash", json!({"command": command})),
            "codex" => Turn::Call(
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "The test says so"}),
            ),
            "gemini" => Turn::Call("run_shell_command", json!({"command": command})),
            "opencode" => Turn::Call(
                "bash",
                json!({"command": command, "description": "The test says so"}),
            ),
            _ => Turn::Call("bash", json!({"command": command})),
        }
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
