//! The floor that keeps a test of random inputs from passing because every input was refused.

use std::env;

/// With fewer inputs than this expected to get through, chance alone could miss a floor.
const MIN_EXPECTED: f64 = 30.0;

/// Counts how many of a test's inputs got past the parser.
///
/// ```
/// let mut tally = hal_test_support::Tally::default();
/// for text in ["1", "x", "3", "4"] {
///     tally.record(text.parse::<u8>().is_ok());
/// }
/// tally.assert_at_least_percent(40.0);
/// ```
#[derive(Debug, Default)]
pub struct Tally {
    tried: u32,
    accepted: u32,
}

impl Tally {
    /// Counts one input.
    pub fn record(&mut self, is_accepted: bool) {
        self.tried += 1;
        self.accepted += u32::from(is_accepted);
    }

    /// The floor. About half of the share that the usual seeds give holds for any others.
    ///
    /// A run of just a few seeds from `HAL_TEST_SEEDS`, such as one that repeats a failure, has no floor.
    ///
    /// # Panics
    ///
    /// If a smaller share was accepted, or none.
    #[track_caller]
    pub fn assert_at_least_percent(&self, percent: f64) {
        let Self { tried, accepted } = *self;
        println!("{accepted} of {tried} inputs were accepted");
        let floor = f64::from(tried) * percent / 100.0;
        if floor < MIN_EXPECTED && env::var_os("HAL_TEST_SEEDS").is_some() {
            return;
        }
        assert!(
            accepted > 0 && f64::from(accepted) >= floor,
            "only {accepted} of {tried} inputs were accepted, which is under the floor of {percent}%"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_at_the_floor_passes() {
        Tally { tried: 1000, accepted: 100 }.assert_at_least_percent(10.0);
    }

    #[test]
    #[should_panic(expected = "only 99 of 1000 inputs")]
    fn a_share_under_the_floor_fails() {
        Tally { tried: 1000, accepted: 99 }.assert_at_least_percent(10.0);
    }
}
