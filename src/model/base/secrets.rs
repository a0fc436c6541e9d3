//! Knows secrets by their names, their forms and their places, and masks them in text.

use std::ops::Range;

use super::secret_names::names_a_secret;

/// A shorter value would also hide ordinary words and numbers.
const MIN_LENGTH: usize = 6;
/// A value with one of these in it is an example, or a default that everyone knows.
const PLACEHOLDERS: [&str; 12] = [
    "changeme",
    "change-me",
    "change_me",
    "password",
    "postgres",
    "secret",
    "example",
    "your",
    "xxxx",
    "placeholder",
    "disabled",
    "enabled",
];

/// A value that is exactly one of these is no secret, and masking it would only damage ordinary
/// text.
const WELL_KNOWN_VALUES: [&str; 16] = [
    "anything",
    "changeme",
    "default",
    "development",
    "disabled",
    "enabled",
    "example",
    "keychain",
    "lm-studio",
    "ollama",
    "optional",
    "password",
    "postgres",
    "production",
    "required",
    "secret",
];
/// A number whose name has one of these words is a setting, such as `MAX_OUTPUT_TOKENS`.
const QUANTITY_WORDS: [&str; 12] = [
    "MAX", "MIN", "LIMIT", "TOKENS", "TTL", "TIMEOUT", "EXPIRY", "EXPIRES", "LIFETIME", "SIZE",
    "MS", "SECONDS",
];

/// A token's prefix, how many characters follow it at least, and what it is.
const TOKEN_FORMS: [(&str, usize, &str); 21] = [
    ("ghp_", 36, "a GitHub token"),
    ("gho_", 36, "a GitHub token"),
    ("ghs_", 36, "a GitHub token"),
    ("ghu_", 36, "a GitHub token"),
    ("ghr_", 36, "a GitHub token"),
    ("github_pat_", 40, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("sk-ant-", 30, "an Anthropic key"),
    ("sk-proj-", 30, "an OpenAI key"),
    ("sk-or-", 40, "an OpenRouter key"),
    ("sk_live_", 20, "a Stripe key"),
    ("rk_live_", 20, "a Stripe key"),
    ("xoxb-", 20, "a Slack token"),
    ("xoxp-", 20, "a Slack token"),
    ("AKIA", 16, "an AWS key"),
    ("ASIA", 16, "an AWS key"),
    ("AIza", 35, "a Google key"),
    ("npm_", 36, "an npm token"),
    ("pypi-AgE", 40, "a PyPI token"),
    ("hf_", 34, "a Hugging Face token"),
    ("AGE-SECRET-KEY-", 50, "a private key"),
];

/// A secret in a text.
pub struct Found {
    pub range: Range<usize>,
    pub what: String,
}

#[derive(Clone)]
struct Secret {
    name: String,
    value: String,
}

#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

impl Secrets {
    /// The values of the variables whose names say that they are secret, and the passwords in URLs.
    pub fn among(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        Self::default().with(variables)
    }

    pub fn with(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        for (name, value) in variables {
            self.add_variable(&name, &value);
        }
        self
    }

    /// Adds the secrets of a file such as `.env`, `.npmrc`, `secrets.yml` or `master.key`.
    pub fn add_file(&mut self, path: &str, text: &str) {
        let unquoted = |text: &'_ str| {
            text.trim()
                .trim_end_matches(',')
                .trim_matches(['"', '\''])
                .to_owned()
        };
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with('#'))
        {
            let assignment = line
                .split_once('=')
                .filter(|(_, value)| !value.trim_matches('=').is_empty());
            let field = line.split_once(": ").or(line.split_once("\":"));
            let pair = [assignment, field]
                .into_iter()
                .flatten()
                .min_by_key(|(name, _)| name.len());
            let (name, value) = match pair {
                Some((name, value)) => (unquoted(name.trim_start_matches("export ")), value),
                None => (path.to_owned(), line),
            };
            let value = unquoted(value.split(" #").next().unwrap_or(value));
            let name = name.rsplit(':').next().unwrap_or(&name);
            if pair.is_some() {
                self.add_variable(name, &value);
            }
            if !is_a_path(&value) {
                // The whole of a token, or the random parts of a URL or a connection string.
                let whole = Some(value.as_str()).filter(|value| !value.contains([' ', ':', ';']));
                for part in whole
                    .into_iter()
                    .chain(value.split([' ', ':', ';', '/', '=', '?', '&', '@']))
                {
                    if part.len() >= 20 && has_random_run(part) {
                        self.add(name, part);
                    }
                }
            }
        }
    }

    fn add_variable(&mut self, name: &str, value: &str) {
        let upper = name.to_uppercase();
        let is_a_quantity = is_a_number(value)
            && upper
                .split(['_', '-', '.'])
                .any(|word| QUANTITY_WORDS.contains(&word));
        if names_a_secret(name) && !is_a_quantity && !["SSH_AUTH_SOCK", "PWD"].contains(&name) {
            for line in value.lines() {
                self.add(name, line);
            }
        }
        let login = value
            .split_once("://")
            .and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = login.and_then(|(login, _)| login.split_once(':')) {
            self.add(name, password);
        }
    }

    /// Keeps the longest values first, so that no part of one is left when another is masked.
    pub fn add(&mut self, name: &str, value: &str) {
        let is_well_known = WELL_KNOWN_VALUES.contains(&value);
        if value.len() >= MIN_LENGTH
            && !is_well_known
            && !self.0.iter().any(|secret| secret.value == value)
        {
            let at = self
                .0
                .partition_point(|secret| secret.value.len() >= value.len());
            self.0.insert(
                at,
                Secret {
                    name: name.into(),
                    value: value.into(),
                },
            );
        }
    }

    /// These secrets, each also as it is written in a JSON string, and in a JSON string within
    /// another.
    pub fn with_json_escapes(&self) -> Self {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let mut all = self.clone();
        for Secret { name, value } in &self.0 {
            all.add(name, &escape(value));
            all.add(name, &escape(&escape(value)));
        }
        all
    }

    /// Replaces each known value with its name, and each token or private key with what it is.
    pub fn mask(&self, text: &str) -> String {
        self.mask_with(text, |_, label| label.into())
    }

    /// For a text that the operator judges. Of a private key it masks only the long runs of key
    /// material, so that code cannot hide behind a key's header, and each line keeps its number.
    pub fn mask_for_review(&self, text: &str) -> String {
        self.mask_with(text, |secret, label| {
            let is_part = |c: char| c.is_ascii_alphanumeric() || "+/=_-".contains(c);
            let characters = Vec::from_iter(secret.chars());
            let runs = characters.chunk_by(|a, b| is_part(*a) == is_part(*b));
            let mask_run = |run: &[char]| match String::from_iter(run) {
                run if run.len() >= 20 && looks_random(&run) => label.to_owned(),
                run => run,
            };
            runs.map(mask_run).collect()
        })
    }

    /// `replace` gets a token or a key, and the label for it.
    fn mask_with(&self, text: &str, replace: fn(&str, &str) -> String) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            text = secret.mask(&text);
        }
        let mut masked = String::new();
        let mut done = 0;
        for Found { range, what } in find_by_form(&text) {
            if range.start >= done {
                masked += &text[done..range.start];
                done = range.end;
                masked += &replace(&text[range], &format!("[{what}]"));
            }
        }
        masked + &text[done..]
    }

    /// The first place of each known value. One that could be an ordinary word counts only where a
    /// secret would be.
    pub fn find(&self, text: &str) -> Vec<Found> {
        let place = |secret: &Secret| {
            let Secret { name, value } = secret;
            let lower = value.to_lowercase();
            let is_placeholder =
                PLACEHOLDERS.iter().any(|word| lower.contains(word)) && !looks_random(value);
            let is_a_setting = is_a_number(value) || value.starts_with(['$', '<']);
            if is_placeholder || is_a_setting || is_a_path(value) || value.starts_with("-----") {
                return None;
            }
            let is_where_a_secret_goes = |start: usize| {
                let before = text[..start].rsplit('\n').next().unwrap_or_default();
                let before = &before[before.floor_char_boundary(before.len().saturating_sub(80))..];
                let is_in_a_url =
                    before.ends_with(':') && text[start + value.len()..].starts_with('@');
                is_in_a_url || before.contains(name) || names_a_secret(before)
            };
            let mut starts = text.match_indices(value.as_str()).map(|(start, _)| start);
            let start =
                starts.find(|start| looks_random(value) || is_where_a_secret_goes(*start))?;
            Some(Found {
                range: start..start + value.len(),
                what: format!("the value of {name}"),
            })
        };
        self.0.iter().filter_map(place).collect()
    }
}

impl Secret {
    /// A number is left alone where it is only a part of a longer number.
    fn mask(&self, text: &str) -> String {
        let is_digit = |character: char| character.is_ascii_digit();
        let mut masked = String::new();
        let mut done = 0;
        for (start, _) in text.match_indices(&self.value) {
            let end = start + self.value.len();
            let has_more_digits =
                text[..start].ends_with(is_digit) || text[end..].starts_with(is_digit);
            if !(has_more_digits && is_a_number(&self.value)) {
                masked += &format!("{}[{}]", &text[done..start], self.name);
                done = end;
            }
        }
        masked + &text[done..]
    }
}

fn is_a_number(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_digit())
}

fn looks_random(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    let has_both_cases = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
    (value.len() >= 10 && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic))
        || (value.len() >= 20 && has_both_cases)
}

/// Stricter than `looks_random`, for a value whose name does not say that it is secret. A model's
/// name has none.
fn has_random_run(value: &str) -> bool {
    let is_a_uuid = value.len() == 36
        && value
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_a_uuid || runs.any(|run| run.len() >= 12 && looks_random(run))
}

fn is_a_path(value: &str) -> bool {
    let is_base64 = value.contains(['+', '=']);
    let has_extension = value
        .rsplit_once('.')
        .is_some_and(|(_, extension)| (1..=4).contains(&extension.len()));
    let starts_like_one = ["/", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start));
    !is_base64
        && !value.contains(':')
        && (starts_like_one || (value.contains('/') && has_extension))
}

/// Whether a line that stands alone, without the header above it, looks like one of a private key.
pub fn is_a_line_of_a_key(line: &str) -> bool {
    let line = line.trim();
    let has = |kind: fn(&u8) -> bool| line.as_bytes().iter().any(kind);
    [64, 70].contains(&line.len())
        && (line.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
        && has(u8::is_ascii_lowercase)
        && has(u8::is_ascii_uppercase)
}

/// The private keys and well-known tokens in a text, in order.
pub fn find_by_form(text: &str) -> Vec<Found> {
    let mut found = private_keys(text);
    let is_token_character = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    for (prefix, min_length, what) in TOKEN_FORMS {
        let mut done = 0;
        for (start, _) in text.match_indices(prefix) {
            if start < done || text[..start].ends_with(|c: char| c.is_ascii_alphanumeric()) {
                continue;
            }
            let rest = &text[start + prefix.len()..];
            let body = &rest[..rest.find(|c| !is_token_character(c)).unwrap_or(rest.len())];
            done = start + prefix.len() + body.len();
            // Prefixes such as `npm_` and `hf_` also start long names in code.
            let is_a_name = prefix.len() <= 4 && prefix != "AIza" && body.contains(['_', '-']);
            let is_an_example = body.contains("EXAMPLE") || body.to_lowercase().contains("xxxxxx");
            if body.len() >= min_length && looks_random(body) && !is_a_name && !is_an_example {
                found.push(Found {
                    range: start..done,
                    what: what.into(),
                });
            }
        }
    }
    found.sort_by_key(|found| found.range.start);
    found
}

/// A header alone is no key: code that reads keys has one too.
fn private_keys(text: &str) -> Vec<Found> {
    let mut found = Vec::new();
    let mut done = 0;
    for (start, header) in text.match_indices("PRIVATE KEY") {
        let after = &text[start + header.len()..];
        let Some(rest) = after
            .strip_prefix("-----")
            .or(after.strip_prefix(" BLOCK-----"))
        else {
            continue;
        };
        let body = &rest[..rest.find("-----").unwrap_or(rest.len())];
        let beginning = &body[..body.floor_char_boundary(200)];
        let mut runs =
            beginning.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
        let is_the_header = text[done.min(start)..start]
            .rsplit("-----")
            .next()
            .is_some_and(|label| label.starts_with("BEGIN"));
        if is_the_header && runs.any(|run| run.len() >= 20 && looks_random(run)) {
            let body_start = text.len() - rest.len();
            done = body_start + body.trim_end().len();
            found.push(Found {
                range: body_start..done,
                what: "a private key".into(),
            });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_follows_the_header_of_a_key_stays_in_a_review() {
        let (header, material) = (
            ["-----BEGIN RSA PRIVATE", "KEY-----"].join(" "),
            "Ab1+".repeat(16),
        );
        let code = format!("A = '{header}\n{material}\n{material}'; rm -rf x\nprint(1)\n");
        let expected = code.replace(&material, "[a private key]");
        assert_eq!(Secrets::default().mask_for_review(&code), expected);
        assert!(is_a_line_of_a_key(&material) && !is_a_line_of_a_key(&"a1".repeat(32)));
    }

    fn among(variables: &[(&str, &str)]) -> Secrets {
        Secrets::among(
            variables
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        )
    }

    #[test]
    fn secrets_are_known_by_their_names_or_their_place_in_a_url() {
        let secrets = among(&[
            ("GH_TOKEN", "ghp_abcdef"),
            ("DATABASE_URL", "pg://me:hunter2@db/x"),
            ("KEYBOARD", "dvorak"),
            ("API_KEY", "1"),
        ]);
        assert_eq!(
            secrets.mask("ghp_abcdef hunter2 dvorak 1"),
            "[GH_TOKEN] [DATABASE_URL] dvorak 1"
        );
    }

    #[test]
    fn a_short_password_is_masked_and_a_limit_or_a_well_known_default_is_not() {
        let secrets = among(&[
            ("DB_PASSWORD", "swordfish"),
            ("VAULT_PASS", "482913"),
            ("MAX_TOKENS", "200000"),
            ("OPENAI_API_KEY", "ollama"),
        ]);
        let masked = secrets.mask("swordfish 482913 1748291300 200000 ollama");
        assert_eq!(
            masked,
            "[DB_PASSWORD] [VAULT_PASS] 1748291300 200000 ollama"
        );
    }

    #[test]
    fn the_usual_files_of_secrets_are_read() {
        let mut secrets = Secrets::default();
        secrets.add_file(
            ".env",
            "# Keys\nexport DB_PASS='open sesame' # local\r\nMODE=development\n",
        );
        secrets.add_file(".npmrc", "//registry.invalid/:_authToken=f00dcafe\n");
        secrets.add_file(
            "app.json",
            "{\n  \"apiKey\": \"k=12345\",\n  \"name\": \"checkout\"\n}",
        );
        secrets.add_file("master.key", "0a1b2c3d4e5f60718293a4b5c6d7e8f9\n");
        let masked = secrets.mask(
            "open sesame development f00dcafe k=12345 checkout 0a1b2c3d4e5f60718293a4b5c6d7e8f9",
        );
        assert_eq!(
            masked,
            "[DB_PASS] development [_authToken] [apiKey] checkout [master.key]"
        );
    }

    #[test]
    fn keys_and_tokens_are_known_by_their_form_and_examples_are_not() {
        let label = "RSA PRIVATE KEY-----";
        let key = format!(
            "-----BEGIN {label}\n{}\n-----END {label}",
            "MIIEow1a".repeat(8)
        );
        let token = format!("AKIA{}", "Q7R2".repeat(4));
        let masked = Secrets::default().mask(&format!("{token} {key}"));
        assert_eq!(
            masked,
            format!("[an AWS key] -----BEGIN {label}[a private key]\n-----END {label}")
        );
        let harmless = format!(
            "if line == '-----BEGIN {label}': ghp_{} npm_package_config_registry_mirror_url_v2_default",
            "x".repeat(36)
        );
        assert_eq!(Secrets::default().mask(&harmless), harmless);
    }

    #[test]
    fn an_ordinary_word_is_a_secret_only_beside_its_name() {
        let secrets = among(&[
            ("DB_PASSWORD", "marmalade"),
            ("PG_PASSWORD", "postgres"),
            ("SSH_KEY", "~/.ssh/id_1234567"),
        ]);
        assert_eq!(
            secrets
                .find("marmalade PG_PASSWORD=postgres SSH_KEY=~/.ssh/id_1234567")
                .len(),
            0
        );
        for text in [
            "DB_PASSWORD: marmalade",
            "connect(password='marmalade')",
            "pg://shop:marmalade@db",
        ] {
            assert_eq!(secrets.find(text).len(), 1, "{text}");
        }
    }

    #[test]
    fn the_random_parts_of_any_value_are_secret_and_a_models_name_is_not() {
        let random = "q8Zr4LmN0pXv7Tt2Ab9Cd3Ef";
        let mut secrets = Secrets::default();
        secrets.add_file(
            ".env",
            &format!("HOOK=https://chat.invalid/T01/{random}\nMODEL=large-sonnet-4-5-20250929"),
        );
        secrets.add_file(
            ".env",
            "STORE=Name=shop;Account=Zx81kk40PqLm27vvA0b3c9==\nDB_PWD=Winter24x",
        );
        secrets.add_file(".env", "MAIL_TOKEN=SG.q8Zr4LmN0p/Xv7.Tt2Ab9");
        let masked = secrets.mask(&format!(
            "T01/{random} Zx81kk40PqLm27vvA0b3c9 Winter24x large-sonnet-4-5-20250929"
        ));
        assert_eq!(
            masked,
            "T01/[HOOK] [STORE] [DB_PWD] large-sonnet-4-5-20250929"
        );
        assert_eq!(secrets.find("send('SG.q8Zr4LmN0p/Xv7.Tt2Ab9')").len(), 1);
    }
}
