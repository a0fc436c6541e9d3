//! A browser that the operator has paired with the page, and the code that pairs one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::ids::{Digest, Timestamp};

pub const PAIRING_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const MAX_TRIES: u8 = 5;
/// There are 32, and none of them can be taken for another.
const CODE_CHARACTERS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    Watch,
    Answer,
    Land,
}

impl Right {
    pub const ALL: [Self; 3] = [Self::Watch, Self::Answer, Self::Land];

    pub fn word(self) -> &'static str {
        match self {
            Self::Watch => "watch",
            Self::Answer => "answer",
            Self::Land => "land",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Watch => "sees everything, and asks you for any change",
            Self::Answer => "also messages, approves tools, opens lanes",
            Self::Land => "also accepts holds, lands, pushes and closes",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub right: Right,
    pub paired: Timestamp,
    pub expires: Timestamp,
}

/// The one code that can pair a device at present, if there is one.
#[derive(Default)]
pub struct Pairing(Option<Offer>);

struct Offer {
    code: Digest,
    right: Right,
    expires: Timestamp,
    tries_left: u8,
}

/// A code is typed on a phone, in any case and with or without its hyphen.
fn digest_of(code: &str) -> Digest {
    let characters = code.chars().filter(|c| c.is_alphanumeric());
    Digest::of(characters.collect::<String>().to_uppercase())
}

impl Pairing {
    /// Gives the new code. Any earlier one stops working.
    pub fn offer(&mut self, right: Right, random: [u8; 8], now: Timestamp) -> String {
        let characters = random.map(|byte| char::from(CODE_CHARACTERS[usize::from(byte % 32)]));
        let mut code = String::from_iter(characters);
        code.insert(4, '-');
        self.0 = Some(Offer {
            code: digest_of(&code),
            right,
            expires: now.after(CODE_LIFETIME),
            tries_left: MAX_TRIES,
        });
        code
    }

    pub fn withdraw(&mut self) {
        self.0 = None;
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        self.0.as_ref().is_some_and(|offer| now < offer.expires)
    }

    /// Every refusal reads the same, so it tells a stranger nothing.
    pub fn redeem(&mut self, code: &str, now: Timestamp) -> Result<Right> {
        if let Some(mut offer) = self.0.take().filter(|offer| now < offer.expires) {
            if offer.code == digest_of(code) {
                return Ok(offer.right);
            }
            offer.tries_left -= 1;
            self.0 = Some(offer).filter(|offer| offer.tries_left > 0);
        }
        Err(Error::refused("that code is wrong, used or too old")
            .hint("check it, or make a new one at Sluice's terminal"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp(0);

    fn offered() -> (Pairing, String) {
        let mut pairing = Pairing::default();
        let code = pairing.offer(Right::Answer, [0, 8, 9, 31, 32, 255, 20, 21], START);
        (pairing, code)
    }

    #[test]
    fn a_code_works_once_however_it_is_typed() {
        let (mut pairing, code) = offered();
        assert_eq!(code, "2ABZ-2ZNP");
        assert_eq!(pairing.redeem(" 2abz 2znp\n", START), Ok(Right::Answer));
        assert!(pairing.redeem(&code, START).is_err());
    }

    #[test]
    fn a_code_lasts_five_minutes_and_five_tries() {
        for (wrong_tries, milliseconds, works) in
            [(4, 299_999, true), (5, 0, false), (0, 300_000, false)]
        {
            let (mut pairing, code) = offered();
            for _ in 0..wrong_tries {
                assert!(pairing.redeem("", START).is_err());
            }
            assert_eq!(
                pairing.redeem(&code, Timestamp(milliseconds)).is_ok(),
                works
            );
        }
    }
}
