//! Where the levels lie in a pyramid's buffer. `kernels/pyramid/pyramid.h` describes them.

use ocl::OclPrm;

use crate::error::{Error, Result};
use crate::kernel::Value;

/// Stands for the first cell whose count is out of range, when there is no such cell.
pub(super) const NO_BAD_CELL: u32 = u32::MAX;

const NODE_CELLS: u32 = 128;
/// The words kept for the header. With them the bits start on a GPU's 128-byte cache line.
const HEADER_WORDS: u32 = 32;

/// The C struct `Pyramid`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub(super) struct Layout {
    /// What the kernels report, which the host only sets up.
    status: [u32; 4],
    pub size: [u32; 3],
    /// Bits kept for each cell.
    pub planes: u32,
    /// Nodes in a tile, and work-items in a group.
    pub fan: u32,
    tiles: u32,
    pub nodes: u32,
    sums_at: u32,
    tiles_at: u32,
    bits_at: u32,
    nodes_at: u32,
}

// SAFETY: it is `u32`s without padding.
unsafe impl OclPrm for Layout {}
impl Value for Layout {}

impl Layout {
    pub const WORDS: usize = size_of::<Self>() / size_of::<u32>();

    pub fn new(size: [usize; 3], max_count: u16, max_group: usize) -> Result<Self> {
        let cells = (size.iter()).try_fold(1u32, |n, &side| n.checked_mul(side.try_into().ok()?));
        let cells = cells.ok_or_else(|| {
            let max = u32::MAX;
            Error::Invalid(format!(
                "a pyramid holds at most {max} cells, and {size:?} is more"
            ))
        })?;
        let planes = max_count.max(1).ilog2() + 1;
        let fan = 1 << max_group.clamp(1, 256).ilog2();
        let nodes = cells.div_ceil(NODE_CELLS);
        let tiles = nodes.div_ceil(fan);
        let padded = (tiles + 1).next_multiple_of(16);
        let bits_at = HEADER_WORDS + 2 * padded;
        Ok(Self {
            status: [0, 0, NO_BAD_CELL, NO_BAD_CELL],
            size: size.map(|side| side as u32),
            planes,
            fan,
            tiles,
            nodes,
            sums_at: HEADER_WORDS,
            tiles_at: HEADER_WORDS + padded,
            bits_at,
            nodes_at: bits_at + NODE_CELLS / u32::BITS * planes * nodes,
        })
    }

    pub fn to_words(self) -> [u32; Self::WORDS] {
        // SAFETY: it is `u32`s without padding.
        unsafe { std::mem::transmute(self) }
    }

    /// The length of the whole buffer.
    pub fn words(&self) -> usize {
        (self.nodes_at + self.nodes) as usize
    }
}
