//! The mean costs of one server's families of commands, in a Kalman filter.
//!
//! A round gives only the sum of its costs. The covariances remember which families came together, so the rounds in
//! which their numbers differ tell them apart. Of two that always come together, the variances stay large.

/// The families that were used last. A round with more treats the rest as small commands.
const MOST: usize = 24;
/// How far a cost may drift with each round that has it, as a share of it.
pub const DRIFT: f64 = 0.003;
/// In nanoseconds. What costs less drifts as if it cost this.
const LEAST: f64 = 2e3;
/// So many of the latest uses weigh on a family's spread.
const MEMORY: u32 = 128;

#[derive(Default)]
pub struct Families {
    pub all: Vec<Family>,
    /// By place in `all`.
    covariances: Vec<[f64; MOST]>,
    round: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Family {
    id: u64,
    pub mean: f64,
    /// The variance of single uses around that mean.
    pub spread: f64,
    uses: u32,
    /// The last round that had it, and how often.
    round: u64,
    count: f64,
    /// The covariance of its mean with that round's sum.
    gain: f64,
}

impl Families {
    pub fn begin_round(&mut self) {
        self.round += 1;
        self.all.iter_mut().for_each(|family| family.count = 0.0);
    }

    /// Counts uses in this round, and gives the family's place. A new one is taken to cost `mean`, give or take.
    pub fn add(&mut self, id: u64, count: usize, [mean, deviation]: [f64; 2]) -> Option<usize> {
        let place = self.all.iter().position(|it| it.id == id).or_else(|| self.admit(id, mean, deviation.powi(2)))?;
        self.all[place].round = self.round;
        self.all[place].count += count as f64;
        Some(place)
    }

    #[cold]
    fn admit(&mut self, id: u64, mean: f64, variance: f64) -> Option<usize> {
        let new = Family { id, mean, spread: variance / 4.0, ..Family::default() };
        if self.all.len() < MOST {
            self.all.push(new);
            self.covariances.push([0.0; MOST]);
        }
        let (place, _) =
            self.all.iter().enumerate().filter(|(_, it)| it.count == 0.0).min_by_key(|(_, it)| it.round)?;
        self.all[place] = new;
        self.covariances.iter_mut().for_each(|row| row[place] = 0.0);
        self.covariances[place] = [0.0; MOST];
        self.covariances[place][place] = variance;
        Some(place)
    }

    /// The variance of the sum of this round's means.
    pub fn end_round(&mut self) -> f64 {
        let mut gains = [0.0; MOST];
        for (family, row) in self.all.iter().zip(&self.covariances).filter(|(family, _)| family.count > 0.0) {
            gains.iter_mut().zip(row).for_each(|(gain, covariance)| *gain += family.count * covariance);
        }
        self.all.iter_mut().zip(gains).for_each(|(family, gain)| family.gain = gain);
        self.all.iter().map(|family| family.count * family.gain).sum::<f64>().max(0.0)
    }

    /// Takes in that the round's time was off by `surprise` times its `variance`.
    pub fn learn(&mut self, surprise: f64, variance: f64) {
        let mut gains = [0.0; MOST];
        gains.iter_mut().zip(&self.all).for_each(|(gain, family)| *gain = family.gain / variance);
        for (place, (family, row)) in self.all.iter_mut().zip(&mut self.covariances).enumerate() {
            family.mean = (family.mean + surprise * family.gain).max(0.0);
            row.iter_mut().zip(gains).for_each(|(covariance, gain)| *covariance -= family.gain * gain);
            row[place] = row[place].max(0.0) + family.count.min(1.0) * (DRIFT * (family.mean + LEAST)).powi(2);
        }
    }

    /// The standard error of a family's mean, if it shares this round with another.
    pub fn confusion(&self, place: usize) -> f64 {
        let is_alone = self.all.iter().filter(|family| family.count > 0.0).count() == 1;
        if is_alone { 0.0 } else { self.covariances[place][place].sqrt() }
    }
}

impl Family {
    /// Takes in a use that lay so far from the mean, which is itself this uncertain.
    pub fn add_use(&mut self, deviation: f64, uncertainty: f64) {
        self.uses = self.uses.saturating_add(1);
        self.spread += (deviation.powi(2) + uncertainty - self.spread) / f64::from(self.uses.min(MEMORY) + 1);
        self.spread = self.spread.max((self.mean / 10.0).powi(2));
    }
}
