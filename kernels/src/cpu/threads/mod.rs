//! Splits large work between threads.

mod pool;
mod signal;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use pool::Pool;

/// Keeps an absurd count from exhausting the process's threads or memory.
const MAX_COUNT: usize = 1024;

/// The least work that is worth handing to another thread. The handover itself is cheap, but waking
/// the thread and moving the operands into its cache are not.
const NANOSECONDS_PER_PART: usize = 7_500;

/// What [`set_count`] was last given.
static CHOSEN_COUNT: AtomicUsize = AtomicUsize::new(0);

static POOL: Pool = Pool::new();

/// How many threads a kernel may use, the calling one included.
///
/// The default is the environment variable `TAPELESS_THREADS` if it holds a positive whole number,
/// and otherwise the number of processors that this process may use.
pub fn count() -> usize {
    static DEFAULT: OnceLock<usize> = OnceLock::new();
    match CHOSEN_COUNT.load(Ordering::Relaxed) {
        0 => *DEFAULT.get_or_init(|| default_count(std::env::var("TAPELESS_THREADS").ok())),
        chosen => chosen,
    }
}

/// Sets [`count`], to at most 1024. Zero restores the default.
pub fn set_count(count: usize) {
    CHOSEN_COUNT.store(count.min(MAX_COUNT), Ordering::Relaxed);
}

fn default_count(setting: Option<String>) -> usize {
    setting
        .and_then(|text| text.trim().parse().ok())
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZero::get)
        .min(MAX_COUNT)
}

/// How many parts to split work into that one thread would finish in about `nanoseconds`.
#[inline]
pub(crate) fn parts_for(nanoseconds: usize) -> usize {
    match nanoseconds / NANOSECONDS_PER_PART {
        0 | 1 => 1,
        parts => parts.min(count()),
    }
}

/// As [`parts_for`], whatever the number of threads.
pub(crate) fn fixed_parts_for(nanoseconds: usize) -> usize {
    (nanoseconds / NANOSECONDS_PER_PART).clamp(1, 64)
}

/// Calls `task` on every item, on any threads, and returns when all calls have.
///
/// The caller may end up making every call itself, so tasks must not wait for each other. If one
/// panics, the panic resumes here once no task is running.
pub(crate) fn for_each<I>(items: I, task: impl Fn(I::Item) + Sync)
where
    I: ExactSizeIterator<Item: Send> + Send,
{
    let threads = match items.len() {
        0 | 1 => 1,
        length => length.min(count()),
    };
    if threads == 1 {
        return items.for_each(task);
    }
    let queue = Mutex::new(items.fuse());
    // The lock is poisoned only if the iterator panicked, and that panic is already on its way.
    let next = || queue.lock().ok()?.next();
    POOL.run(threads - 1, &|| {
        while let Some(item) = next() {
            task(item);
        }
    });
}

#[cfg(test)]
mod tests {
    use std::{panic, thread};

    use super::*;

    #[test]
    fn a_bad_setting_gives_the_processor_count() {
        for text in ["", "0", "-2", "1.5", "many", "99999999999999999999999"] {
            assert_eq!(default_count(Some(text.into())), default_count(None));
        }
        assert_eq!(default_count(Some(" 3\n".into())), 3);
        assert_eq!(default_count(Some("1000000".into())), MAX_COUNT);
    }

    #[test]
    fn small_work_stays_on_the_calling_thread() {
        assert_eq!(parts_for(0), 1);
        assert_eq!(parts_for(2 * NANOSECONDS_PER_PART - 1), 1);
        let caller = thread::current().id();
        for_each(0..1, |_| assert_eq!(thread::current().id(), caller));
        for_each(0..0, |_| unreachable!());
    }

    #[test]
    fn nested_launches_from_many_threads_visit_every_item_once() {
        let launch_repeatedly = || {
            let mut visits = [0; 61];
            for _ in 0..300 {
                for_each(visits.chunks_mut(7), |chunk| {
                    for_each(chunk.iter_mut(), |visit| *visit += 1);
                });
            }
            assert_eq!(visits, [300; 61]);
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(launch_repeatedly);
            }
        });
    }

    #[test]
    fn a_panic_in_a_task_or_the_iterator_reaches_the_caller() {
        let check = |item: usize| assert!(item != 5, "five");
        let in_task = panic::catch_unwind(|| for_each(0..9, check));
        let in_iterator = panic::catch_unwind(|| for_each((0..9).map(check), drop));
        for outcome in [in_task, in_iterator] {
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"five"));
        }
    }
}
