//! Rates with their intervals, and quartiles.

use serde::Serialize;

/// The normal quantile for 95%, two-sided.
const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quartiles {
    /// How many values there were.
    pub of: usize,
    pub q1: f64,
    pub median: f64,
    pub q3: f64,
}

impl Rate {
    /// With Wilson's score interval.
    pub fn of(hits: usize, total: usize) -> Option<Self> {
        let count = total as f64;
        let rate = hits as f64 / total as f64;
        let spread = Z * (Z * Z + 4.0 * count * rate * (1.0 - rate)).sqrt();
        let scale = 2.0 * (count + Z * Z);
        let bound = |sign: f64| (2.0 * count * rate + Z * Z + sign * spread) / scale;
        (total > 0).then(|| Self {
            rate,
            low: if hits == 0 { 0.0 } else { bound(-1.0) },
            high: if hits == total { 1.0 } else { bound(1.0) },
        })
    }

    /// From 0 to 100%: the interval, with the rate marked in it.
    pub fn bar(&self, width: usize) -> String {
        let cell = |share: f64| (share * (width - 1) as f64).round() as usize;
        (0..width)
            .map(|at| {
                if at == cell(self.rate) {
                    '█'
                } else if (cell(self.low)..=cell(self.high)).contains(&at) {
                    '▒'
                } else {
                    '·'
                }
            })
            .collect()
    }
}

impl Quartiles {
    /// Interpolated between the two nearest values.
    pub fn of(values: impl IntoIterator<Item = u64>) -> Option<Self> {
        let mut sorted = Vec::from_iter(values);
        sorted.sort_unstable();
        let last = sorted.len().checked_sub(1)?;
        let at = |share: f64| {
            let place = share * last as f64;
            let [below, above] = [place.floor(), place.ceil()].map(|at| sorted[at as usize] as f64);
            below + (above - below) * place.fract()
        };
        Some(Self {
            of: sorted.len(),
            q1: at(0.25),
            median: at(0.5),
            q3: at(0.75),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are SciPy 1.17.1's, from `binomtest(k, n).proportion_ci(method="wilson")`.
    #[test]
    fn intervals_agree_with_scipys() {
        for (hits, total, low, high) in [
            (0, 10, 0.0, 0.277_532_799_862_889_26),
            (10, 24, 0.244_676_026_098_117_6, 0.611_653_341_347_712_4),
            (19, 23, 0.628_623_523_597_738_7, 0.930_213_464_369_374_5),
        ] {
            let found = Rate::of(hits, total).unwrap();
            assert!(
                (found.low - low).abs() < 1e-12 && (found.high - high).abs() < 1e-12,
                "{found:?}"
            );
        }
        assert_eq!(Rate::of(0, 0), None);
    }

    #[test]
    fn quartiles_agree_with_numpys() {
        assert_eq!(
            Quartiles::of([32, 1, 16, 2, 8, 4]),
            Some(Quartiles {
                of: 6,
                q1: 2.5,
                median: 6.0,
                q3: 14.0
            })
        );
        assert_eq!(Quartiles::of([]), None);
    }
}
