//! Which names of variables and settings suggest that their value is a secret.

const PARTS: [&str; 9] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "PRIVATE",
    "COOKIE",
];
const WORDS: [&str; 3] = ["AUTH", "PAT", "DSN"];
/// These count at the end of a word too, as in `STRIPEKEY` and `DBPASS`.
const ENDINGS: [&str; 4] = ["KEY", "KEYS", "PASS", "PWD"];
const ORDINARY_WORDS: [&str; 9] = [
    "MONKEY", "DONKEY", "TURKEY", "HOCKEY", "HOTKEY", "BYPASS", "COMPASS", "ASKPASS", "OLDPWD",
];

pub fn names_a_secret(name: &str) -> bool {
    let upper = name.to_uppercase();
    PARTS.iter().any(|part| upper.contains(part))
        || words_of(name).split(' ').any(is_a_word_for_a_secret)
}

fn is_a_word_for_a_secret(word: &str) -> bool {
    let is_ordinary = ORDINARY_WORDS.iter().any(|other| word.starts_with(other));
    WORDS.contains(&word) || (ENDINGS.iter().any(|ending| word.ends_with(ending)) && !is_ordinary)
}

/// In capitals, with spaces between them: `accessKey2` gives `ACCESS KEY `.
fn words_of(name: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if previous.is_ascii_lowercase() && character.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(match character {
            'a'..='z' | 'A'..='Z' => character.to_ascii_uppercase(),
            _ => ' ',
        });
        previous = character;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_however_its_words_are_joined() {
        let secret = "STRIPE_KEY STRIPEKEY accessKey accessKeyId KEY2 SIGNING_KEYS DBPASS dbPwd \
                      basicAuth sentry.dsn";
        for name in secret.split(' ') {
            assert!(names_a_secret(name), "{name}");
        }
        for name in "KEYBOARD MONKEY HOTKEYS PROXY_BYPASS GIT_ASKPASS AUTHOR PATH".split(' ') {
            assert!(!names_a_secret(name), "{name}");
        }
    }
}
