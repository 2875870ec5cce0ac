//! Which examples make each batch.

use std::ops::Range;

use crate::__private::error;
use crate::distributed::Place;
use crate::{ErrorKind, Result, Rng, World};

/// An iterator over the numbers of the examples in each batch. An epoch's last batch may be short.
///
/// ```
/// use tapeless::data::Batches;
///
/// let batches: Vec<_> = Batches::new(5, 2)?.collect();
/// assert_eq!(batches, [vec![0, 1], vec![2, 3], vec![4]]);
///
/// let mut first = Batches::new(5, 2)?.shuffled(7).epochs(3);
/// first.nth(3);
/// let mut resumed = Batches::new(5, 2)?.shuffled(7).epochs(3);
/// resumed.restore(first.state())?;
/// assert!(resumed.eq(first));
/// # Ok::<(), tapeless::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "an iterator does nothing until it is used"]
pub struct Batches {
    pub(super) cursor: Cursor,
    is_shuffled: bool,
    /// The stream that shuffled the examples last, and their order.
    order: Option<(Rng, Vec<usize>)>,
}

/// A position in the data. The order of an epoch depends on nothing but the seed and its number.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cursor {
    examples: usize,
    batch_size: usize,
    epochs: u64,
    seed: u64,
    pub(super) epoch: u64,
    /// How many of the epoch's examples were handed out.
    offset: usize,
    /// The rank whose part of each batch is wanted.
    place: Place,
}

impl Batches {
    /// One epoch over `0..examples`, in order. Fails if `batch_size` is 0.
    #[track_caller]
    pub fn new(examples: usize, batch_size: usize) -> Result<Self> {
        if batch_size == 0 {
            let message = "the batch size must be at least 1";
            return Err(error("Batches::new", ErrorKind::InvalidArgument, message));
        }
        let cursor = Cursor {
            examples,
            batch_size,
            epochs: 1,
            seed: 0,
            epoch: 0,
            offset: 0,
            place: Place::ALONE,
        };
        Ok(Self {
            cursor,
            is_shuffled: false,
            order: None,
        })
    }

    /// Gives each epoch a random order of its own.
    pub fn shuffled(mut self, seed: u64) -> Self {
        (self.is_shuffled, self.cursor.seed) = (true, seed);
        self
    }

    /// Ends after this many epochs, counted from the very start. To count steps instead, give `u64::MAX`.
    pub fn epochs(mut self, epochs: u64) -> Self {
        self.cursor.epochs = epochs;
        self
    }

    /// Yields only this rank's [shard](World::shard) of each batch, which may be empty.
    ///
    /// The batches, their number and the [`state`](Self::state) are those of a single process.
    pub fn sharded(mut self, world: &World) -> Self {
        self.cursor.place = world.place();
        self
    }

    /// How many batches an epoch has.
    pub fn per_epoch(&self) -> usize {
        self.cursor.examples.div_ceil(self.cursor.batch_size)
    }

    /// How many epochs are finished.
    pub fn epoch(&self) -> u64 {
        self.cursor.epoch
    }

    /// What a checkpoint keeps: the number of examples, the seed, the epoch and the place in it.
    pub fn state(&self) -> [u64; 4] {
        self.cursor.state()
    }

    /// Goes on from a [`state`](Self::state), with its seed. The batch size may have changed since.
    ///
    /// # Errors
    /// If the state is of another number of examples.
    #[track_caller]
    pub fn restore(&mut self, [examples, seed, epoch, offset]: [u64; 4]) -> Result<()> {
        let present = self.cursor.examples;
        let (kind, message) = if examples != present as u64 {
            let message = format!(
                "the position was saved for {examples} examples, but the data has {present}"
            );
            (ErrorKind::SizeMismatch, message)
        } else if offset >= examples.max(1) {
            let message = format!("the position is at example {offset} of {examples}");
            (ErrorKind::IndexOutOfRange, message)
        } else {
            self.cursor = Cursor {
                seed,
                epoch,
                offset: offset as usize,
                ..self.cursor
            };
            return Ok(());
        };
        Err(error("Batches::restore", kind, message))
    }
}

impl Iterator for Batches {
    type Item = Vec<usize>;

    fn next(&mut self) -> Option<Vec<usize>> {
        let stream = self.cursor.epoch_stream();
        let places = self.cursor.advance()?;
        if !self.is_shuffled {
            return Some(places.collect());
        }
        self.order.take_if(|(last, _)| *last != stream);
        let (_, order) = self.order.get_or_insert_with(|| {
            let mut order: Vec<_> = (0..self.cursor.examples).collect();
            stream.clone().shuffle(&mut order);
            (stream, order)
        });
        Some(order[places].to_vec())
    }
}

impl Cursor {
    pub(super) fn state(&self) -> [u64; 4] {
        let (examples, offset) = (self.examples as u64, self.offset as u64);
        [examples, self.seed, self.epoch, offset]
    }

    /// Steps over a batch, and gives this rank's places in the epoch's order.
    pub(super) fn advance(&mut self) -> Option<Range<usize>> {
        if self.epoch >= self.epochs || self.examples == 0 {
            return None;
        }
        let (shard, end) = (self.next_shard(), self.offset + self.next_length());
        self.offset = end % self.examples;
        self.epoch += u64::from(end == self.examples);
        Some(shard)
    }

    fn next_length(&self) -> usize {
        self.batch_size.min(self.examples - self.offset)
    }

    fn next_shard(&self) -> Range<usize> {
        let part = self.place.part_of(self.next_length());
        self.offset + part.start..self.offset + part.end
    }

    fn epoch_stream(&self) -> Rng {
        branch(self.seed, self.epoch)
    }

    /// What the loader of the next batch draws on.
    pub(super) fn batch_stream(&self) -> Rng {
        branch(
            self.epoch_stream().state()[0],
            self.next_shard().start as u64,
        )
    }
}

/// It splits off the far end of the stream `key`, which nothing else with that seed gets to.
fn branch(key: u64, number: u64) -> Rng {
    Rng::from_state([key, !number]).split()
}
