//! Working on several files at once.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

/// Runs `map` on several threads, and gives its results to `take` in the items' order.
pub fn map_in_parallel<T: Sync, U: Send>(
    items: &[T],
    threads: Option<NonZero<usize>>,
    map: impl Fn(&T) -> U + Sync,
    mut take: impl FnMut(&T, U),
) {
    let threads = threads.or(thread::available_parallelism().ok());
    let (next, (sender, results)) = (AtomicUsize::new(0), mpsc::channel());
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, threads.map_or(1, NonZero::get).min(items.len()))
        {
            let (next, map) = (&next, &map);
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for index in indices.take_while(|&index| index < items.len()) {
                    let _ = sender.send((index, map(&items[index])));
                }
            });
        }
        let (mut early, mut taken) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&taken) {
                take(&items[taken], result);
                taken += 1;
            }
        }
    });
}
