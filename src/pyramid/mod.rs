//! Histogram pyramids: count the active cells of a mask and list them, on the device.
//!
//! ```
//! use oclkit::pyramid::{Cells, Pyramid};
//! use oclkit::{BufferExt, OpenCl};
//!
//! let cl = OpenCl::new()?;
//! let mask = cl.upload(&[0u8, 1, 0, 0, 1, 1])?;
//! let mut pyramid = Pyramid::from_buffer(&cl, &mask, [3, 2], Cells::Flags)?;
//! assert_eq!(pyramid.total()?, 3);
//! assert_eq!(pyramid.positions()?.unwrap().to_vec()?, [1, 4, 5]);
//! assert_eq!(pyramid.coordinates(5), [2, 1, 0]);
//! # Ok::<(), oclkit::Error>(())
//! ```
//!
//! A cell's position is `x + width * (y + height * z)`. Outputs are in the order of
//! their cells' positions, on every device.

mod layout;
mod queue;
mod source;

use std::fmt;
use std::sync::OnceLock;

use ocl::core::Mem;
use ocl::{Buffer, Event, Image, MemFlags, OclPrm};

use crate::context::OpenCl;
use crate::context::ordering::{self, Access, Command, Region};
use crate::device::DeviceType;
use crate::error::{Error, Result};
use crate::kernel::{Arg, ArgKind, Args, Dims, Kernel, RawArg};
use crate::memory::BufferExt;
use crate::program::{Program, ProgramBuilder};
use crate::sys;
use layout::{Layout, NO_BAD_CELL};
use queue::OrderedQueue;
pub use source::Source;
use source::{SourceType, check_access};

/// The text of `oclkit/pyramid.h`, which [`ProgramBuilder::pyramid_header`] offers.
pub const HEADER: &str = include_str!("../../kernels/pyramid/pyramid.h");

impl ProgramBuilder {
    /// Lets the sources `#include "oclkit/pyramid.h"`, to traverse a [`Pyramid`].
    pub fn pyramid_header(self) -> Self {
        self.header("oclkit/pyramid.h", HEADER)
    }
}

/// What the value in a cell means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cells {
    /// A cell that is not zero has one output.
    Flags,
    /// A cell is an integer: its number of outputs.
    Counts {
        /// The largest count. The pyramid keeps as many bits for each cell as this has.
        max: u16,
    },
}

impl Cells {
    fn max(self) -> u16 {
        match self {
            Self::Flags => 1,
            Self::Counts { max } => max,
        }
    }
}

/// A snapshot of a mask that leads from the index of an output to its cell.
///
/// It works on [`OpenCl::queue`], in order even if that queue is not. As a kernel's
/// argument, `&Pyramid` is a `global const Pyramid *`.
pub struct Pyramid {
    cl: OpenCl,
    queue: OrderedQueue,
    source_type: SourceType,
    cells: Cells,
    layout: Layout,
    levels: Buffer<u32>,
    /// The end of the last update.
    updated: Event,
    /// The total, once it has been read.
    total: OnceLock<usize>,
    pack: Kernel<(&'static Mem, &'static mut Buffer<u32>, Layout)>,
    top: Kernel<(&'static mut Buffer<u32>, Layout)>,
    list: Kernel<(&'static Buffer<u32>, Layout, &'static mut Buffer<u32>, u32)>,
}

impl Pyramid {
    /// Builds a pyramid over a buffer of `size` cells: a length, `[width, height]` or
    /// `[width, height, depth]`.
    pub fn from_buffer<T: OclPrm>(
        cl: &OpenCl,
        buffer: &Buffer<T>,
        size: impl Dims,
        cells: Cells,
    ) -> Result<Self>
    where
        Buffer<T>: Source,
    {
        let negative = || Error::Invalid("a side of the pyramid is negative".into());
        let (_, size) = size.dims().ok_or_else(negative)?;
        Self::new(cl, buffer, Some(size), cells)
    }

    /// Builds a pyramid over a 2D or 3D image. It reads the red channel, or the only one.
    pub fn from_image<T: OclPrm>(cl: &OpenCl, image: &Image<T>, cells: Cells) -> Result<Self> {
        cl.device().require(cl.device().images, "images")?;
        Self::new(cl, image, None, cells)
    }

    fn new(
        cl: &OpenCl,
        from: &impl Source,
        size: Option<[usize; 3]>,
        cells: Cells,
    ) -> Result<Self> {
        let (_, source_type) = from.describe()?;
        let size = size.unwrap_or(source_type.size());
        let layout = Layout::new(size, cells.max(), cl.device().max_work_group_size)?;
        let count: usize = size.iter().product();
        if count != source_type.size().iter().product::<usize>() {
            let problem = format!("{size:?} is {count} cells, but the input is {source_type}");
            return Err(Error::Invalid(problem));
        }
        if cells != Cells::Flags && source_type.is_float() {
            let problem = format!("counts must be integers, but the input is {source_type}");
            return Err(Error::Invalid(problem));
        }
        let mut levels = cl.zeros(layout.words())?;
        levels.write_from(..Layout::WORDS, &layout.to_words())?;
        let program = program(cl, source_type, cells, &layout)?;
        let mut pyramid = Self {
            cl: cl.clone(),
            queue: OrderedQueue::new(cl)?,
            source_type,
            cells,
            layout,
            levels,
            updated: Event::empty(),
            total: OnceLock::new(),
            pack: program.kernel("pyramid_pack")?,
            top: program.kernel("pyramid_top")?,
            list: program.kernel("pyramid_list")?,
        };
        pyramid.update(from).map(|()| pyramid)
    }

    /// Rebuilds it from an input of the first one's type and size.
    ///
    /// It allocates no device memory and does not wait. The next call that needs the
    /// [`total`](Self::total) reports what was wrong with the data.
    pub fn update(&mut self, from: &impl Source) -> Result<()> {
        let (memory, source_type) = from.describe()?;
        if source_type != self.source_type {
            let problem = format!(
                "the pyramid was made for {}, not {source_type}",
                self.source_type
            );
            return Err(Error::Invalid(problem));
        }
        check_access(&self.cl, "input", memory, MemFlags::WRITE_ONLY)?;
        self.total.take();
        let (queue, levels, layout) = (&self.queue, &mut self.levels, self.layout);
        let (tiles, one) = ((layout.nodes, layout.fan), (1, layout.fan));
        // SAFETY: the input has the type and size that the kernels were built for, and the
        // layout gives them its size and that of the levels.
        unsafe {
            queue.run(&mut self.pack, tiles, (memory, levels, layout), None)?;
            queue.run(
                &mut self.top,
                one,
                (levels, layout),
                Some(&mut self.updated),
            )
        }
    }

    /// The number of outputs. It waits for the last update.
    ///
    /// It is an error if that met a count out of range, or more than 2³² − 2 outputs.
    pub fn total(&self) -> Result<usize> {
        if let Some(&total) = self.total.get() {
            return Ok(total);
        }
        let mut status = [0; 3];
        (self.queue).read_after(&self.updated, &self.levels, &mut status)?;
        ordering::report_failures(&self.levels)?;
        match status {
            [total, 0, NO_BAD_CELL] => Ok(*self.total.get_or_init(|| total as usize)),
            [_, _, NO_BAD_CELL] => Err(Error::Invalid(format!(
                "the pyramid's total does not fit: there are more than {} outputs",
                u32::MAX - 1
            ))),
            [_, _, bad_cell] => Err(Error::Invalid(format!(
                "the count in the cell at {:?} is not between 0 and the pyramid's `max` of {}",
                self.coordinates(bad_cell),
                self.cells.max()
            ))),
        }
    }

    /// A new buffer with the position of each output's cell; or none if there are no
    /// outputs, because OpenCL has no empty buffers.
    pub fn positions(&mut self) -> Result<Option<Buffer<u32>>> {
        let total @ 1.. = self.total()? else {
            return Ok(None);
        };
        let mut positions = self.cl.uninitialised(total)?;
        self.positions_into(&mut positions).map(|_| Some(positions))
    }

    /// Writes the positions at the start of a buffer, waits, and returns the total.
    ///
    /// If they do not fit, it writes nothing and fails. Straight after an
    /// [`update`](Self::update) this is the fastest way, since the device never waits for the host.
    pub fn positions_into(&mut self, positions: &mut Buffer<u32>) -> Result<usize> {
        check_access(&self.cl, "output", positions, MemFlags::READ_ONLY)?;
        let capacity = u32::try_from(source::len(positions)?).unwrap_or(u32::MAX);
        let items = match self.layout.planes {
            1 => self.layout.nodes,
            _ => capacity,
        };
        let range = (items, self.layout.fan);
        let args = (&self.levels, self.layout, &mut *positions, capacity);
        // SAFETY: it writes the total's worth of positions, and only if they fit.
        unsafe { self.queue.run(&mut self.list, range, args, None) }?;
        let total = self.total();
        // This reports a launch that failed.
        let listed = Access::read(Region::of_buffer(positions));
        let queue = self.cl.queue();
        Command::transfer(queue, &[listed]).run(|events| sys::context::marker(queue, events))?;
        match total? {
            total if total <= capacity as usize => Ok(total),
            total => Err(Error::Invalid(format!(
                "the pyramid's {total} positions do not fit in a buffer of {capacity}"
            ))),
        }
    }

    /// Enqueues a kernel with one work-item for each output, and returns the total.
    ///
    /// The range is rounded up to whole work-groups, so the kernel must ignore
    /// indices from `pyramid->total` on.
    ///
    /// # Safety
    /// As for [`Kernel::launch`]. The kernel must not write to the pyramid.
    pub unsafe fn launch<A: Args>(&self, kernel: &mut Kernel<A>, args: A::At<'_>) -> Result<usize> {
        let total = self.total()?;
        let group = kernel.work_group(self.cl.device())?.max_size.clamp(1, 128);
        let range = (total as u32, group as u32);
        // SAFETY: the caller's promise is the same.
        unsafe { self.queue.run(kernel, range, args, None) }.map(|()| total)
    }

    /// The width, height and depth.
    pub fn size(&self) -> [usize; 3] {
        self.layout.size.map(|side| side as usize)
    }

    /// A position as x, y and z.
    pub fn coordinates(&self, position: u32) -> [usize; 3] {
        let (cell, [width, height, _]) = (position as usize, self.size());
        [cell % width, cell / width % height, cell / width / height]
    }

    /// The bytes of device memory that it holds.
    pub fn bytes(&self) -> usize {
        self.levels.len() * size_of::<u32>()
    }
}

impl Arg for &Pyramid {
    type At<'a> = &'a Pyramid;

    fn kind() -> ArgKind {
        <&Buffer<u32>>::kind()
    }

    fn raw<'r>(pyramid: &'r mut &Pyramid) -> RawArg<'r> {
        RawArg::buffer(&pyramid.levels)
    }
}

impl fmt::Debug for Pyramid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pyramid({:?} of {:?})", self.size(), self.cells)
    }
}

fn program(cl: &OpenCl, source_type: SourceType, cells: Cells, layout: &Layout) -> Result<Program> {
    let device = cl.device();
    let ptx = device.toolchain.inline_ptx;
    let mut program = source_type
        .define(cl.program().devices([device]).pyramid_header())
        .source(
            "oclkit/pyramid/build.cl",
            include_str!("../../kernels/pyramid/build.cl"),
        )
        .source(
            "oclkit/pyramid/list.cl",
            include_str!("../../kernels/pyramid/list.cl"),
        )
        .name("pyramid")
        .define("FAN", layout.fan)
        .define("PLANES", layout.planes)
        .define("ON_CPU", device.device_type == DeviceType::Cpu)
        .define("PTX", ptx);
    if let Cells::Counts { max } = cells {
        program = program.define("MAX_COUNT", max);
    }
    program.build()
}
