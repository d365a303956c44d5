//! Makes the simulated containers. Memory is a share of the limit, and time is in seconds since the start.

#![expect(clippy::cast_possible_truncation, reason = "no time here comes near 2^63")]

use std::f64::consts::TAU;
use std::fmt;

use fastrand::Rng;
use podmonitor_analysis::cause::Cause;
use podmonitor_analysis::kernel::Life;
use podmonitor_analysis::readings::{float, whole};
use podmonitor_recording::kernel::{Field, KernelReading, RunId};

pub const START: i64 = 1_798_189_200;
const DAY: f64 = 86_400.0;
const WEEKS: f64 = 21.0 * DAY;
/// What the agent keeps in full.
const RING: f64 = 900.0;

type Make = fn(&mut Rng) -> Container;
type Shape = Box<dyn Fn(f64) -> f64>;

pub const FATAL: [(&str, Cause, Make); 10] = [
    ("a steady leak", Cause::Leak, steady_leak),
    ("a leak under a sawtooth", Cause::Leak, leak_under_sawtooth),
    ("a late leak", Cause::Leak, late_leak),
    ("a leak after a warm-up", Cause::Leak, leak_after_warm_up),
    ("a spike from a level", Cause::Spike, |rng| level(rng, 0.05..0.7)),
    ("a spike from a sawtooth", Cause::Spike, |rng| sawtooth(rng, 0.7)),
    ("a spike after a warm-up", Cause::Spike, |rng| warm_up(rng, 0.7)),
    ("a start", Cause::TooSmallAtStart, start),
    ("files", Cause::Tmpfs, |rng| steady_leak(rng).with_files(rng)),
    ("a level at the limit", Cause::OutOfMemory, |rng| level(rng, 0.9..0.98)),
];

pub const HEALTHY: [(&str, Make); 5] = [
    ("a sawtooth", |rng| sawtooth(rng, 0.9)),
    ("a warm-up", |rng| warm_up(rng, 0.9)),
    ("a daily wave", daily_wave),
    ("a page cache that fills", page_cache),
    ("a cache of its own that fills", own_cache),
];

/// Each with the least share of its life that must be left at the warning.
pub const LEAKS: [(&str, f64, Make); 3] = [
    ("a steady leak", 0.25, steady_leak),
    ("a leak under a sawtooth", 0.1, leak_under_sawtooth),
    ("a leak that slows down", 0.05, slowing_leak),
];

pub struct Container {
    pub limit: u64,
    pub life: f64,
    held: Shape,
    cache: Shape,
    /// The share of what it holds that is files in memory.
    files: f64,
    noise: f64,
    seed: u64,
}

fn between(rng: &mut Rng, range: std::ops::Range<f64>) -> f64 {
    range.start + rng.f64() * (range.end - range.start)
}

/// Each order of magnitude is as likely as any other.
fn magnitude(rng: &mut Rng, range: std::ops::Range<f64>) -> f64 {
    between(rng, range.start.ln()..range.end.ln()).exp()
}

fn level(rng: &mut Rng, range: std::ops::Range<f64>) -> Container {
    let (life, level) = (magnitude(rng, 25.0..WEEKS), between(rng, range));
    Container::new(rng, life, move |_| level)
}

fn start(rng: &mut Rng) -> Container {
    let life = between(rng, 1.0..15.0);
    Container::new(rng, life, move |time| 0.02 + 0.95 * time / life)
}

fn steady_leak(rng: &mut Rng) -> Container {
    let (life, base) = (magnitude(rng, 20.0..WEEKS), between(rng, 0.01..0.7));
    Container::new(rng, life, move |time| base + (1.0 - base) * time / life)
}

fn slowing_leak(rng: &mut Rng) -> Container {
    let (life, bend) = (magnitude(rng, 120.0..WEEKS), between(rng, 0.1..0.3));
    Container::new(rng, life, move |time| time / life * (1.0 + bend * (1.0 - time / life)))
}

fn leak_under_sawtooth(rng: &mut Rng) -> Container {
    let (life, base, tooth) =
        (magnitude(rng, 120.0..WEEKS), between(rng, 0.05..0.4), between(rng, 0.05..0.3));
    // It dies at the top of a tooth.
    let period = life / (life / magnitude(rng, 5.0..(life / 16.0).min(600.0))).ceil() + 1e-9;
    Container::new(rng, life, move |time| {
        base + (1.0 - base - tooth) * time / life + tooth * (time / period).fract()
    })
}

fn late_leak(rng: &mut Rng) -> Container {
    let (life, base) = (magnitude(rng, 120.0..WEEKS), between(rng, 0.05..0.6));
    let leaking = magnitude(rng, 40.0..life / 2.0);
    Container::new(rng, life, move |time| base + (1.0 - base) * (1.0 - (life - time) / leaking).max(0.0))
}

fn leak_after_warm_up(rng: &mut Rng) -> Container {
    let (life, base) = (magnitude(rng, 120.0..WEEKS), between(rng, 0.2..0.6));
    let warming = magnitude(rng, 2.0..life / 20.0);
    Container::new(rng, life, move |time| base * (1.0 - (-time / warming).exp()) + (1.0 - base) * time / life)
}

fn sawtooth(rng: &mut Rng, highest: f64) -> Container {
    let (life, top) = (magnitude(rng, 60.0..WEEKS), between(rng, 0.45..highest));
    let (tooth, period) = (between(rng, 0.05..0.4), magnitude(rng, 3.0..(life / 3.0).min(600.0)));
    Container::new(rng, life, move |time| top - tooth + tooth * (time / period).fract())
}

fn warm_up(rng: &mut Rng, highest: f64) -> Container {
    let (life, top) = (magnitude(rng, 60.0..WEEKS), between(rng, 0.3..highest));
    let warming = magnitude(rng, (life / 200.0)..life / 5.0);
    Container::new(rng, life, move |time| 0.02 + (top - 0.02) * (1.0 - (-time / warming).exp()))
}

fn daily_wave(rng: &mut Rng) -> Container {
    let (life, top) = (magnitude(rng, DAY..WEEKS), between(rng, 0.45..0.9));
    let (height, phase) = (between(rng, 0.05..0.4), rng.f64());
    Container::new(rng, life, move |time| {
        top - height * f64::midpoint(1.0, (TAU * (time / DAY + phase)).cos())
    })
}

fn page_cache(rng: &mut Rng) -> Container {
    let container = level(rng, 0.05..0.7);
    let (room, filling) = (1.0 - (container.held)(0.0), container.life * between(rng, 0.1..1.0));
    Container { cache: Box::new(move |time| room * (time / filling).min(1.0)), ..container }
}

/// It fills at a steady rate, which looks like a leak until it stops.
fn own_cache(rng: &mut Rng) -> Container {
    let (life, base) = (magnitude(rng, 60.0..WEEKS), between(rng, 0.05..0.3));
    let (top, filling) = (between(rng, 0.35..0.68), life * between(rng, 0.1..0.8));
    Container::new(rng, life, move |time| base + (top - base) * (time / filling).min(1.0))
}

impl Container {
    fn new(rng: &mut Rng, life: f64, held: impl Fn(f64) -> f64 + 'static) -> Self {
        let limit = whole(magnitude(rng, 16.0..65_536.0)) << 20;
        let (noise, seed) = (between(rng, 0.0..0.02), rng.u64(..));
        Self { limit, life, held: Box::new(held), cache: Box::new(|_| 0.0), files: 0.0, noise, seed }
    }

    fn with_files(self, rng: &mut Rng) -> Self {
        Self { files: between(rng, 0.6..0.95), ..self }
    }

    /// What the agent holds at each of these times: the summary of the life so far, and the last 15 minutes in full.
    ///
    /// To save time, the summary of a long life is made from fewer readings, and so is any view but the last.
    pub fn as_the_agent_has_it(&self, times: &[f64]) -> impl Iterator<Item = Vec<KernelReading>> {
        let (mut life, mut rng, mut summarized) = (Life::default(), Rng::with_seed(self.seed), 0.0);
        let spacing = if times.len() > 1 && self.life > RING { 5.0 } else { 1.0 };
        times.iter().map(move |now| {
            while summarized < now - RING {
                life.push(&self.reading(summarized, &mut rng));
                summarized += ((now - summarized).min(self.life / 8.0) / 250.0).max(5.0) * (0.5 + rng.f64());
            }
            let seconds =
                (0..whole((now.min(RING) / spacing).ceil())).rev().map(|back| now - float(back) * spacing);
            life.followed_by(seconds.map(|time| self.reading(time, &mut rng)))
        })
    }

    fn reading(&self, time: f64, rng: &mut Rng) -> KernelReading {
        let mut reading =
            KernelReading::new(START * 1000 + (time * 1000.0) as i64, RunId::parse("0123456789ab"));
        let held = ((self.held)(time) + self.noise * (rng.f64() - 0.5)).clamp(0.001, 0.999);
        for (field, share) in [
            (Field::Anon, held * (1.0 - self.files)),
            (Field::Shmem, held * self.files),
            (Field::Cache, (self.cache)(time)),
        ] {
            reading.set(field, Some(whole(share * float(self.limit))));
        }
        reading
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shares =
            [0.0, 0.25, 0.5, 0.75, 0.9, 1.0].map(|part| whole((self.held)(self.life * part) * 100.0));
        write!(f, "{:.0} s through {shares:?}% of {}Mi, noise {:.3}", self.life, self.limit >> 20, self.noise)
    }
}
