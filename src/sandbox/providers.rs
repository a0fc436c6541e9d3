//! Works out an agent's credentials and model endpoints from its manifest and the operator's real
//! settings.

use std::fs;

use serde_json::Value;

use super::gateway::Endpoint;
use super::locator::Locator;
use super::settings_file::names_a_token;
use crate::model::base::error::{Error, Result};
use crate::model::base::sandbox::AgentNeeds;
use crate::model::base::text;

/// In `providers`, it stands for each provider that the operator has a key or a login for.
const ANY: &str = "*";

/// Its lists are separated by spaces.
struct Provider {
    /// What agents call it in their login files. The first is its name in a manifest.
    names: &'static str,
    variables: &'static str,
    /// Those that serve its models, and those that renew a login.
    hosts: &'static str,
}

const PROVIDERS: [Provider; 17] = [
    Provider {
        names: "anthropic",
        variables: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_OAUTH_TOKEN \
             ANTHROPIC_BASE_URL",
        hosts: "api.anthropic.com platform.claude.com console.anthropic.com",
    },
    Provider {
        names: "openai openai-codex",
        variables: "OPENAI_API_KEY OPENAI_BASE_URL OPENAI_ORG_ID OPENAI_PROJECT_ID",
        hosts: "api.openai.com chatgpt.com auth.openai.com",
    },
    Provider {
        names: "google",
        variables: "GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY \
             GOOGLE_GEMINI_BASE_URL",
        hosts: "generativelanguage.googleapis.com cloudcode-pa.googleapis.com \
             oauth2.googleapis.com",
    },
    Provider {
        names: "azure",
        variables: "AZURE_OPENAI_API_KEY AZURE_OPENAI_BASE_URL",
        hosts: "",
    },
    Provider {
        names: "github-copilot",
        variables: "COPILOT_GITHUB_TOKEN",
        hosts: "*.githubcopilot.com",
    },
    Provider {
        names: "openrouter",
        variables: "OPENROUTER_API_KEY",
        hosts: "openrouter.ai",
    },
    Provider {
        names: "opencode",
        variables: "OPENCODE_API_KEY",
        hosts: "opencode.ai",
    },
    Provider {
        names: "vercel-ai-gateway",
        variables: "AI_GATEWAY_API_KEY",
        hosts: "ai-gateway.vercel.sh",
    },
    Provider {
        names: "cerebras",
        variables: "CEREBRAS_API_KEY",
        hosts: "api.cerebras.ai",
    },
    Provider {
        names: "deepseek",
        variables: "DEEPSEEK_API_KEY",
        hosts: "api.deepseek.com",
    },
    Provider {
        names: "fireworks",
        variables: "FIREWORKS_API_KEY",
        hosts: "api.fireworks.ai",
    },
    Provider {
        names: "groq",
        variables: "GROQ_API_KEY",
        hosts: "api.groq.com",
    },
    Provider {
        names: "mistral",
        variables: "MISTRAL_API_KEY",
        hosts: "api.mistral.ai",
    },
    Provider {
        names: "moonshotai",
        variables: "MOONSHOT_API_KEY",
        hosts: "api.moonshot.ai",
    },
    Provider {
        names: "together",
        variables: "TOGETHER_API_KEY",
        hosts: "api.together.ai",
    },
    Provider {
        names: "xai",
        variables: "XAI_API_KEY",
        hosts: "api.x.ai",
    },
    Provider {
        names: "zai",
        variables: "ZAI_API_KEY",
        hosts: "api.z.ai",
    },
];

#[derive(Default)]
pub struct ModelAccess {
    pub variables: Vec<String>,
    pub endpoints: Vec<Endpoint>,
}

impl ModelAccess {
    pub fn of(needs: &AgentNeeds, locator: &Locator) -> Result<Self> {
        let mut access = Self::default();
        for provider in providers(needs, locator)? {
            access.endpoints.extend(
                provider
                    .hosts
                    .split_whitespace()
                    .filter_map(Endpoint::parse),
            );
            for variable in provider.variables.split_whitespace() {
                if is_url(variable) {
                    access.add_setting(variable, &locator.env.text(variable).into());
                }
                access.variables.push(variable.into());
            }
        }
        for source in &needs.provider_settings {
            let (place, keys) = source.split_once('#').unwrap_or((source, ""));
            let settings = read(place, locator).unwrap_or_default();
            let found = keys
                .split('.')
                .filter(|key| !key.is_empty())
                .fold(&settings, |value, key| &value[key]);
            access.add_setting(keys, found);
        }
        for written in &needs.endpoints {
            let address = match written.strip_prefix('$') {
                Some(variable) => locator.env.text(variable),
                None => Some(written.as_str()),
            };
            let Some(address) = address else { continue };
            access
                .endpoints
                .push(Endpoint::parse(address).ok_or_else(|| {
                    Error::refused(format!(
                        "the agent's endpoint `{written}` is not a host or URL"
                    ))
                    .hint(
                        "write it as in `api.example.com`, `localhost:8080` or \
                         `https://example.com/v1`",
                    )
                })?);
        }
        access.endpoints.sort();
        access.endpoints.dedup();
        Ok(access)
    }

    /// Takes the URLs in a provider's settings, and the variables that those refer to.
    fn add_setting(&mut self, key: &str, value: &Value) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.add_setting(key, value);
                }
            }
            // Tokens are skipped. A sandbox can renew a token, and could otherwise put a variable's
            // name in it to get that variable.
            Value::String(text) if !names_a_token(key) => {
                if is_url(key) {
                    self.endpoints.extend(Endpoint::parse(text));
                }
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                let is_a_name = |word: &&str| {
                    word.starts_with(|c: char| c.is_ascii_uppercase())
                        && *word == word.to_uppercase()
                };
                self.variables
                    .extend(words.filter(is_a_name).map(String::from));
            }
            _ => {}
        }
    }
}

fn is_url(key: &str) -> bool {
    key.to_lowercase().ends_with("url")
}

fn providers(needs: &AgentNeeds, locator: &Locator) -> Result<Vec<&'static Provider>> {
    let known: Vec<_> = PROVIDERS
        .iter()
        .filter_map(|provider| provider.names.split(' ').next())
        .collect();
    if let Some(name) = needs
        .providers
        .iter()
        .find(|name| *name != ANY && !known.contains(&name.as_str()))
    {
        return Err(Error::refused(format!(
            "there is no provider `{name}`; {}",
            text::suggest(name, &known)
        ))
        .hint(
            "name its variables in the agent's `sandbox.env`, and its hosts in `sandbox.endpoints`",
        ));
    }
    let is_listed = |name: &str| needs.providers.iter().any(|listed| listed == name);
    let logins: Vec<_> = needs
        .logins
        .iter()
        .filter_map(|login| read(login, locator))
        .collect();
    let is_in_use = |provider: &Provider| {
        provider
            .variables
            .split(' ')
            .any(|variable| locator.env.get(variable).is_some())
            || provider
                .names
                .split(' ')
                .any(|name| logins.iter().any(|login| login.get(name).is_some()))
    };
    Ok(PROVIDERS
        .iter()
        .filter(|provider| {
            provider.names.split(' ').any(is_listed) || (is_listed(ANY) && is_in_use(provider))
        })
        .collect())
}

/// TOML or JSON, from a file or from a variable that holds the JSON itself.
fn read(place: &str, locator: &Locator) -> Option<Value> {
    let text = match locator.locate(place) {
        Some(file) => fs::read_to_string(file).ok()?,
        None => locator.env.text(place.strip_prefix('$')?)?.to_owned(),
    };
    if place.ends_with(".toml") {
        toml::from_str(&text).ok()
    } else {
        jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok()
    }
}
