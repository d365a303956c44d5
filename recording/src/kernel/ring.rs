//! The readings of one container, compressed.
//!
//! Invariants:
//! - Readings come out as they went in, in order. Their times rise.
//! - Each reading is a mask of the values that changed, and the differences of those, as variable-length integers.
//! - A chunk begins from zero, so it can be read alone, and the oldest can be dropped.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use integer_encoding::VarInt;

use super::reading::{Field, KernelReading, LimitHit, RunEnd, RunId};

const CHUNK_READINGS: usize = 60;
const FIELDS: usize = Field::ALL.len();

/// The time, the fields, the limit that was hit, the end, and the run.
type Values = [i64; FIELDS + 4];

#[derive(Debug, Default)]
pub struct Ring {
    chunks: VecDeque<Chunk>,
    last: Values,
    bytes: usize,
}

#[derive(Debug, Default)]
struct Chunk {
    data: Vec<u8>,
    readings: usize,
    last_millis: i64,
}

impl Ring {
    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, reading: &KernelReading) {
        if self.chunks.back().is_none_or(|chunk| chunk.readings == CHUNK_READINGS) {
            (self.last, self.bytes) = (Values::default(), self.bytes + size_of::<Chunk>());
            self.chunks.push_back(Chunk::default());
        }
        let Some(chunk) = self.chunks.back_mut() else { return };
        let values = to_values(reading);
        let mut differences: Values =
            std::array::from_fn(|index| values[index].wrapping_sub(self.last[index]));
        // The time nearly always moves by the window.
        differences[0] = differences[0].wrapping_sub(values[1] - 1);
        let mask =
            differences.iter().rev().fold(0, |mask, difference| mask << 1 | i64::from(*difference != 0));
        self.bytes -= chunk.data.capacity();
        for number in [mask].into_iter().chain(differences.into_iter().filter(|difference| *difference != 0))
        {
            let mut buffer = [0; 10];
            let length = number.encode_var(&mut buffer);
            chunk.data.extend(&buffer[..length]);
        }
        (self.last, chunk.last_millis, chunk.readings) = (values, reading.millis, chunk.readings + 1);
        if chunk.readings == CHUNK_READINGS || reading.end.is_some() {
            chunk.data.shrink_to_fit();
        }
        self.bytes += chunk.data.capacity();
    }

    /// The readings that are later than `millis`.
    pub fn after(&self, millis: i64) -> impl Iterator<Item = KernelReading> + Clone {
        let chunks = self.chunks.iter().filter(move |chunk| chunk.last_millis > millis);
        chunks.flat_map(|chunk| decode(&chunk.data)).filter(move |reading| reading.millis > millis)
    }

    /// Drops the chunks that end more than `span_millis` before the newest reading.
    pub fn keep_last(&mut self, span_millis: i64) {
        while self.chunks.front().is_some_and(|oldest| oldest.last_millis < self.last[0] - span_millis) {
            self.drop_oldest();
        }
    }

    /// Returns false if only the newest chunk is left, which stays.
    pub fn drop_oldest(&mut self) -> bool {
        let oldest = if self.chunks.len() > 1 { self.chunks.pop_front() } else { None };
        oldest.inspect(|chunk| self.bytes -= size_of::<Chunk>() + chunk.data.capacity()).is_some()
    }
}

fn to_values(reading: &KernelReading) -> Values {
    let mut values = [reading.millis; FIELDS + 4];
    for (value, steps) in values[1..].iter_mut().zip(reading.steps) {
        *value = steps.into();
    }
    values[FIELDS + 1] = reading.limit_hit.map_or(0, |limit| limit as i64 + 1);
    values[FIELDS + 2] = reading.end.map_or(0, |end| end as i64 + 1);
    values[FIELDS + 3] = reading.run.map_or(0, |run| run.0.get().cast_signed());
    values
}

fn decode(mut data: &[u8]) -> impl Iterator<Item = KernelReading> + Clone {
    let mut values = Values::default();
    std::iter::from_fn(move || {
        let mut next = || i64::decode_var(data).map(|(number, length)| (data = &data[length..], number).1);
        let mut mask = next()?;
        while mask != 0 {
            let value = values.get_mut(mask.trailing_zeros() as usize)?;
            *value = value.wrapping_add(next()?);
            mask &= mask - 1;
        }
        values[0] = values[0].wrapping_add(values[1] - 1);
        let run = NonZeroU64::new(values[FIELDS + 3].cast_unsigned()).map(RunId);
        let mut reading = KernelReading::new(values[0], run);
        for (steps, value) in reading.steps.iter_mut().zip(&values[1..]) {
            *steps = u32::try_from(*value).ok()?;
        }
        reading.limit_hit = usize::try_from(values[FIELDS + 1] - 1).ok().and_then(LimitHit::from_repr);
        reading.end = usize::try_from(values[FIELDS + 2] - 1).ok().and_then(RunEnd::from_repr);
        Some(reading)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_pushes_and_drops_agree_with_a_plain_list() {
        let (mut random, run) = (fastrand::Rng::with_seed(1), RunId::parse("0123456789ab").unwrap());
        let (mut ring, mut model, mut reading) =
            (Ring::default(), Vec::new(), KernelReading::new(1, Some(run)));
        for _ in 0..3000 {
            reading.millis += [1, 1000, 86_400_000][random.usize(..3)];
            for field in Field::ALL {
                let values = [None, Some(0), Some(random.u64(..1 << 20)), Some(random.u64(..1 << 44))];
                if random.bool() {
                    reading.set(field, values[random.usize(..4)]);
                }
            }
            reading.limit_hit = LimitHit::from_repr(random.usize(..4));
            reading.end = RunEnd::from_repr(random.usize(..3));
            ring.push(&reading);
            model.push(reading);
            if random.u8(..100) == 0 && ring.drop_oldest() {
                model.drain(..CHUNK_READINGS);
            }
            let from = random.usize(..model.len());
            assert_eq!(ring.after(model[from].millis - 1).collect::<Vec<_>>(), model[from..]);
            let bytes = ring.chunks.iter().map(|chunk| size_of::<Chunk>() + chunk.data.capacity());
            assert_eq!(ring.bytes(), bytes.sum::<usize>());
        }
    }

    #[test]
    fn fifteen_minutes_of_a_busy_container_take_under_sixteen_bytes_a_reading() {
        let (mut random, run) = (fastrand::Rng::with_seed(1), RunId::parse("0123456789ab").unwrap());
        let (mut ring, mut reading) = (Ring::default(), KernelReading::new(1 << 40, Some(run)));
        for _ in 0..2000 {
            let (window, heap) = (random.u64(999..1002), (100 << 20) + random.u64(..8 << 20));
            reading.millis += window.cast_signed();
            reading = reading
                .with(Field::Window, window)
                .with(Field::Cpu, random.u64(..500_000_000))
                .with(Field::Periods, random.u64(..11))
                .with(Field::Anon, heap)
                .with(Field::Memory, heap + 8192);
            ring.push(&reading);
            ring.keep_last(900_000);
        }
        let kept = ring.after(0).count();
        assert!((900..=961).contains(&kept) && ring.bytes() < 16 * kept, "{kept} in {} bytes", ring.bytes());
    }
}
