//! The library's one hash table and one sort, and other stand-ins for generic code of std's.
//!
//! The compiler copies such code for each type or closure, and every user waits for each copy.

use std::cmp::Ordering;
use std::collections::HashMap;

/// A number for each name, most often its place in a list.
pub(crate) type Table = HashMap<String, usize>;

/// The pieces of a text, of which there is at least one.
pub(crate) fn split(text: &str, between: char) -> Vec<&str> {
    let mut pieces = Vec::new();
    for piece in text.split(between) {
        pieces.push(piece);
    }
    pieces
}

/// The pieces of a text that are not empty.
pub(crate) fn pieces(text: &str, between: char) -> Vec<String> {
    let mut pieces = Vec::new();
    for piece in text.split(between) {
        if !piece.is_empty() {
            pieces.push(piece.into());
        }
    }
    pieces
}

/// A stable sort.
pub(crate) fn sort<T>(items: &mut [T], compare: &dyn Fn(&T, &T) -> Ordering) {
    let partners = partners(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (at, &partner) in partners.iter().enumerate() {
        items.swap(at, partner);
    }
}

/// The place to swap each one with, from the first to the last, to sort a list.
fn partners(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut places = Vec::with_capacity(len);
    for at in 0..len {
        places.push(at);
    }
    places.sort_unstable_by(|&a, &b| compare(a, b).then(a.cmp(&b)));
    for at in 0..len {
        // An earlier swap may have moved the item that belongs here.
        while places[at] < at {
            places[at] = places[places[at]];
        }
    }
    places
}

#[cfg(test)]
#[test]
fn the_sort_agrees_with_stds() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..300 {
        let mut ours: Vec<_> = (0..len).map(|at| (random.u8(..50), at)).collect();
        let mut stds = ours.clone();
        sort(&mut ours, &|a, b| a.0.cmp(&b.0));
        stds.sort_by_key(|item| item.0);
        assert_eq!(ours, stds);
    }
}
