//! Loading batches on another thread.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::batches::Batches;
use crate::Rng;

/// How many loaded batches may wait, beside the one that the thread holds.
const WAITING: usize = 1;

/// An iterator over batches that a thread loads ahead of their use. See [`Batches::prefetch`].
#[must_use = "dropping it stops the thread"]
pub struct Prefetched<T, E> {
    /// Where the caller is. The thread is further on.
    batches: Batches,
    load: Load<T, E>,
    loader: Option<Loader<T, E>>,
}

/// Each thread in turn borrows it.
type Load<T, E> = Arc<Mutex<dyn FnMut(&[usize], &mut Rng) -> Result<T, E> + Send>>;

struct Loader<T, E> {
    loaded: Receiver<Result<T, E>>,
    thread: JoinHandle<()>,
}

impl Batches {
    /// Calls `load` for each batch on a thread of its own, which stays up to two batches ahead.
    ///
    /// `load` gets the numbers of the examples, and an [`Rng`] for augmentation that depends only on
    /// the batch's position, so a resumed run draws the same. Its first error is the last item, and
    /// its panic is raised again in the caller. Either way the position stays before that batch.
    ///
    /// ```
    /// use tapeless::data::Batches;
    /// use tapeless::prelude::*;
    ///
    /// let values = vec![0.5, 1.5, 2.5];
    /// let batches = Batches::new(values.len(), 2)?.shuffled(0).prefetch(move |examples, _| {
    ///     let chosen: Vec<f32> = examples.iter().map(|&example| values[example]).collect();
    ///     Tensor::from_slice(&chosen, (Dyn(chosen.len()),), Cpu)
    /// });
    /// let mut total = 0.0;
    /// for batch in batches {
    ///     total += batch?.sum().item()?;
    /// }
    /// assert_eq!(total, 4.5);
    /// # Ok::<(), tapeless::Error>(())
    /// ```
    pub fn prefetch<T: Send + 'static, E: Send + 'static>(
        self,
        load: impl FnMut(&[usize], &mut Rng) -> Result<T, E> + Send + 'static,
    ) -> Prefetched<T, E> {
        let mut prefetched = Prefetched {
            batches: self,
            load: Arc::new(Mutex::new(load)),
            loader: None,
        };
        prefetched.start();
        prefetched
    }
}

impl<T: Send + 'static, E: Send + 'static> Prefetched<T, E> {
    /// As [`Batches::restore`]. What was loaded ahead is dropped.
    #[track_caller]
    pub fn restore(&mut self, state: [u64; 4]) -> crate::Result<()> {
        self.batches.restore(state)?;
        // A panic here is of a batch that nobody asked for, and has been printed.
        let _ = self.stop();
        self.start();
        Ok(())
    }

    fn start(&mut self) {
        let (mut ahead, load) = (self.batches.clone(), self.load.clone());
        let (sender, loaded) = sync_channel(WAITING);
        let thread = thread::spawn(move || {
            let mut load = load.lock().unwrap_or_else(PoisonError::into_inner);
            while let (mut rng, Some(examples)) = (ahead.cursor.batch_stream(), ahead.next()) {
                let batch = load(&examples, &mut rng);
                let has_failed = batch.is_err();
                if sender.send(batch).is_err() || has_failed {
                    break;
                }
            }
        });
        self.loader = Some(Loader { loaded, thread });
    }
}

impl<T, E> Prefetched<T, E> {
    /// How many batches an epoch has.
    pub fn per_epoch(&self) -> usize {
        self.batches.per_epoch()
    }

    /// How many epochs are finished.
    pub fn epoch(&self) -> u64 {
        self.batches.epoch()
    }

    /// The position after the last batch that was handed out, for [`Batches::restore`].
    pub fn state(&self) -> [u64; 4] {
        self.batches.state()
    }

    fn stop(&mut self) -> thread::Result<()> {
        self.loader.take().map_or(Ok(()), |loader| {
            drop(loader.loaded);
            loader.thread.join()
        })
    }
}

impl<T, E> Iterator for Prefetched<T, E> {
    type Item = Result<T, E>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.loader.as_ref()?.loaded.recv().ok();
        if let Some(Ok(_)) = batch {
            self.batches.cursor.advance();
        } else if let Err(panic) = self.stop() {
            resume_unwind(panic);
        }
        batch
    }
}

/// Waits for the batch that is being loaded, so that the thread never outlives a device.
impl<T, E> Drop for Prefetched<T, E> {
    fn drop(&mut self) {
        // A panic here is of a batch that nobody asked for, and has been printed.
        let _ = self.stop();
    }
}

impl<T, E> fmt::Debug for Prefetched<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Prefetched")
            .field(&self.batches.cursor)
            .finish()
    }
}
