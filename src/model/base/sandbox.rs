//! Whether a lane is sandboxed, and what the operator's config and an agent's manifest let into a
//! sandbox.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Fixed when a lane opens. Ordered from the weaker to the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    Online,
    /// The agent can reach its model. All other network access is blocked.
    Model,
    Offline,
}

impl Sandbox {
    pub const ALL: [(&str, Self); 3] = [
        (Self::Online.name(), Self::Online),
        (Self::Model.name(), Self::Model),
        (Self::Offline.name(), Self::Offline),
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Online => "online",
            Self::Model => "model",
            Self::Offline => "offline",
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Online => "sandboxed",
            Self::Model => "sandboxed, model only",
            Self::Offline => "sandboxed, offline",
        }
    }
}

/// The journal's form of a sandbox, for a flattened field.
///
/// The journal's format has no `model`. That is stored as `offline` with a flag, so a program that
/// drops the flag leaves the lane more confined and never less.
pub mod stored {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Sandbox;
    use crate::model::is_default;

    #[derive(Serialize, Deserialize)]
    struct Fields {
        #[serde(default)]
        sandbox: Option<Sandbox>,
        #[serde(default, skip_serializing_if = "is_default")]
        reaches_model: bool,
    }

    pub fn serialize<S: Serializer>(
        sandbox: &Option<Sandbox>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let reaches_model = *sandbox == Some(Sandbox::Model);
        let sandbox = if reaches_model {
            Some(Sandbox::Offline)
        } else {
            *sandbox
        };
        Fields {
            sandbox,
            reaches_model,
        }
        .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Sandbox>, D::Error> {
        let fields = Fields::deserialize(deserializer)?;
        Ok(if fields.reaches_model {
            Some(Sandbox::Model)
        } else {
            fields.sandbox
        })
    }
}

/// The `[sandbox]` table of the operator's config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowances {
    /// Every new lane gets a sandbox.
    pub always: Option<bool>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// Names of variables, each of which may end in `*`.
    pub env: Vec<String>,
}

impl Allowances {
    pub fn overlay(&mut self, over: Self) {
        self.always = over.always.or(self.always);
        self.read.extend(over.read);
        self.write.extend(over.write);
        self.env.extend(over.env);
    }
}

/// The `sandbox` table of an agent's manifest. `docs/security.md` has the meanings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentNeeds {
    pub env: Vec<String>,
    pub endpoints: Vec<String>,
    pub providers: Vec<String>,
    pub provider_settings: Vec<String>,
    pub history: Vec<String>,
    pub logins: Vec<String>,
    /// For each variable, the path whose location it changes.
    pub moved_by: BTreeMap<String, String>,
}

impl AgentNeeds {
    /// The lists add up, so that naming one more variable does not take the agent's own away.
    pub fn overlay(&mut self, over: Self) {
        self.env.extend(over.env);
        self.endpoints.extend(over.endpoints);
        self.providers.extend(over.providers);
        self.provider_settings.extend(over.provider_settings);
        self.history.extend(over.history);
        self.logins.extend(over.logins);
        self.moved_by.extend(over.moved_by);
    }
}
