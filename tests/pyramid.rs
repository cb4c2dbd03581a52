//! Histogram pyramids against a plain Rust reference.
//!
//! Oclgrind is too slow for the tests named `large_*`; it runs all the others.
#![cfg(feature = "pyramid")]

mod common;
mod queue_support;

use common::assert_has;
use fastrand::Rng;
use oclkit::ocl::enums::{ImageChannelDataType as Channel, ImageChannelOrder, MemObjectType};
use oclkit::ocl::prm::{Uint2, Uint4};
use oclkit::ocl::{Buffer, Image, MemFlags, OclPrm};
use oclkit::pyramid::{Cells, Pyramid, Source};
use oclkit::{BufferExt, Error, Kernel, OpenCl, QueueOptions};

const WALK: &str = r#"
#include "oclkit/pyramid.h"
kernel void walk(global const Pyramid *pyramid, global uint4 *places, global uint2 *outputs) {
    uint index = get_global_id(0);
    if (index >= pyramid->total)
        return;
    PyramidOutput output = pyramid_find(pyramid, index);
    places[index] = (uint4)(pyramid_coordinates(pyramid, output.cell), 0);
    outputs[index] = (uint2)(output.cell, output.rank);
}"#;

/// What a buffer holds where nothing was written.
const BLANK: u32 = 0xdead_beef;
/// The cells in a tile, on a device that has groups of 256.
const TILE: usize = 1 << 15;

struct Rig {
    cl: OpenCl,
    random: Rng,
    walk: Kernel<(
        &'static Pyramid,
        &'static mut Buffer<Uint4>,
        &'static mut Buffer<Uint2>,
    )>,
}

impl Rig {
    fn new() -> Self {
        Self::on(OpenCl::new().unwrap())
    }

    fn on(cl: OpenCl) -> Self {
        let program = cl.program().source("walk.cl", WALK).pyramid_header();
        let walk = program.build().unwrap().kernel("walk").unwrap();
        let random = Rng::with_seed(8);
        Self { cl, random, walk }
    }

    /// Values up to `max`, in runs that are empty, sparse, dense or full.
    fn values(&mut self, len: usize, max: u32) -> Vec<u32> {
        let (random, mut values) = (&mut self.random, Vec::new());
        while values.len() < len {
            let density = [0.0, 0.002, 0.1, 0.5, 1.0][random.usize(..5)];
            for _ in 0..random.usize(1..=len.div_ceil(3)) {
                values.push(random.u32(1..=max) * u32::from(random.f32() < density));
            }
        }
        values.truncate(len);
        values
    }

    /// Compares all that the pyramid says with the outputs that each cell should have.
    #[track_caller]
    fn check(&mut self, pyramid: &mut Pyramid, counts: &[u32]) {
        let each = |(cell, &count)| (0..count).map(move |rank| Uint2::new(cell, rank));
        let outputs: Vec<_> = (0..).zip(counts).flat_map(each).collect();
        let mut cells: Vec<_> = outputs.iter().map(|output| output[0]).collect();
        let total = cells.len();

        let mut into = self.cl.upload(&vec![BLANK; total + 1]).unwrap();
        assert_eq!(pyramid.positions_into(&mut into).unwrap(), total);
        assert_eq!(pyramid.total().unwrap(), total);
        let made = pyramid.positions().unwrap().map(|b| b.to_vec().unwrap());
        assert!(made.unwrap_or_default() == cells, "{pyramid:?}");
        cells.push(BLANK);
        assert!(into.to_vec().unwrap() == cells, "{pyramid:?}");

        // A simulator would take minutes to find every output of every case.
        if total > 5000 && common::driver(&self.cl) == "oclgrind" {
            return;
        }
        let mut places = self.cl.zeros(total + 1).unwrap();
        let mut found = self.cl.zeros(total + 1).unwrap();
        let args = (&*pyramid, &mut places, &mut found);
        // SAFETY: it writes one item of each buffer for each output.
        let launched = unsafe { pyramid.launch(&mut self.walk, args) };
        assert_eq!(launched.unwrap(), total);
        assert!(found.to_vec().unwrap()[..total] == outputs, "{pyramid:?}");
        let [width, height, _] = pyramid.size();
        for (place, &cell) in places.to_vec().unwrap()[..total].iter().zip(&cells) {
            let [x, y, z] = [0, 1, 2].map(|axis| place[axis] as usize);
            assert!(x < width && y < height && x + width * (y + height * z) == cell as usize);
            assert_eq!(pyramid.coordinates(cell), [x, y, z]);
        }
    }

    /// Builds a pyramid over the values, each made a `T`, and checks it.
    #[track_caller]
    fn buffer<T: OclPrm>(
        &mut self,
        values: &[u32],
        size: [usize; 3],
        cells: Cells,
        to: fn(u32) -> T,
    ) where
        Buffer<T>: Source,
    {
        let items: Vec<_> = values.iter().copied().map(to).collect();
        let buffer = self.cl.upload(&items).unwrap();
        let mut pyramid = Pyramid::from_buffer(&self.cl, &buffer, size, cells).unwrap();
        self.check(&mut pyramid, &counts(values, cells));
    }

    /// An image with the values in its red channel, and ones in the others.
    fn image<T: OclPrm>(
        &self,
        values: &[u32],
        size: [usize; 3],
        kind: MemObjectType,
        (channel, to): (Channel, fn(u32) -> T),
    ) -> Image<T> {
        let pixels = values.iter().flat_map(|&value| [value, 1, 1, 1].map(to));
        let pixels: Vec<_> = pixels.collect();
        let builder = Image::builder().queue(self.cl.queue().clone());
        let builder = builder.image_type(kind).dims(size);
        let builder = builder.channel_order(ImageChannelOrder::Rgba);
        let builder = builder.channel_data_type(channel).copy_host_slice(&pixels);
        builder.build().unwrap()
    }

    fn images<T: OclPrm>(&mut self, cells: Cells, format: (Channel, fn(u32) -> T)) {
        for (size, kind) in [
            ([67, 41, 1], MemObjectType::Image2d),
            ([5, 2, 111], MemObjectType::Image3d),
        ] {
            let len = size.iter().product();
            let first = self.image(&vec![1; len], size, kind, format);
            let mut pyramid = Pyramid::from_image(&self.cl, &first, cells).unwrap();
            assert_eq!((pyramid.size(), pyramid.total().unwrap()), (size, len));
            let values = self.values(len, 5);
            let second = self.image(&values, size, kind, format);
            pyramid.update(&second).unwrap();
            self.check(&mut pyramid, &counts(&values, cells));
        }
    }
}

fn counts(values: &[u32], cells: Cells) -> Vec<u32> {
    let most = if cells == Cells::Flags { 1 } else { u32::MAX };
    values.iter().map(|&value| value.min(most)).collect()
}

fn byte(value: u32) -> u8 {
    value as u8
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: oclkit::Result<T>, parts: &[&str]) {
    match result {
        Err(Error::Invalid(message)) => assert_has(message, parts),
        other => panic!("{other:?} is not a refusal"),
    }
}

/// A rig for each of the two kernels that list flags: a CPU's and a GPU's.
fn both_listings() -> [Rig; 2] {
    [0, 1].map(|staged| {
        let builder = OpenCl::builder().build_options(format!("-DPYRAMID_STAGED={staged}"));
        Rig::on(builder.build().unwrap())
    })
}

#[test]
fn flags_at_the_edges_of_every_level() {
    for mut rig in both_listings() {
        for len in [1, 15, 17, 32, 127, 128, 129, TILE - 1, TILE, TILE + 1] {
            let mut values = rig.values(len, 255);
            (values[0], values[len - 1]) = (0x80, 1);
            rig.buffer(&values, [len, 1, 1], Cells::Flags, byte);
        }
    }
}

#[test]
fn empty_and_full_masks() {
    for mut rig in both_listings() {
        for (len, value) in [(1, 0), (TILE + 77, 0), (TILE + 77, 255)] {
            rig.buffer(&vec![value; len], [len, 1, 1], Cells::Flags, byte);
        }
    }
}

#[test]
fn large_random_shapes() {
    for mut rig in both_listings() {
        for case in 0..30 {
            let sides = [[300_000, 1, 1], [700, 700, 1], [90, 90, 90]][case % 3];
            let size = sides.map(|most| rig.random.usize(1..=most));
            let values = rig.values(size.iter().product(), 5);
            let cells = [Cells::Flags, Cells::Counts { max: 5 }][case % 2];
            rig.buffer(&values, size, cells, byte);
        }
    }
}

#[test]
fn large_masks_carry_the_sum_past_4096_tiles() {
    let mut rig = Rig::new();
    let len = 4097 * TILE + 5;
    let mut cells: Vec<_> = (0..5000).map(|_| rig.random.u32(..len as u32)).collect();
    cells.push(len as u32 - 1);
    cells.sort();
    cells.dedup();
    let mut flags = vec![0u8; len];
    cells.iter().for_each(|&cell| flags[cell as usize] = 1);
    let mask = rig.cl.upload(&flags);
    // Such a device can hold no mask of that many tiles.
    if rig.cl.device().max_allocation < len as u64 {
        return common::assert_has(mask.unwrap_err(), &["allocates at once"]);
    }
    let mask = mask.unwrap();
    let mut pyramid = Pyramid::from_buffer(&rig.cl, &mask, len, Cells::Flags).unwrap();
    assert!(pyramid.positions().unwrap().unwrap().to_vec().unwrap() == cells);
    assert!(pyramid.bytes() < len / 6);
}

#[test]
fn every_bit_of_a_wide_cell_makes_a_flag() {
    let mut rig = Rig::new();
    let values = rig.values(1001, 16);
    let size = [7, 11, 13];
    rig.buffer(&values, size, Cells::Flags, |v| -(v as i8));
    rig.buffer(&values, size, Cells::Flags, |v| (1u32 << v >> 1) as u16);
    rig.buffer(&values, size, Cells::Flags, |v| (v as i32) << 27);
    rig.buffer(&values, size, Cells::Flags, |v| v as f32 * -0.01);
}

#[test]
fn counts_give_each_output_its_cell_and_rank() {
    let mut rig = Rig::new();
    for (size, max) in [([31, 9, 5], 1), ([31, 9, 5], 5), ([3, 11, 1], 255)] {
        let values = rig.values(size.iter().product(), max.into());
        rig.buffer(&values, size, Cells::Counts { max }, byte);
    }
    let mut values = vec![0; TILE + 300];
    (values[127], values[TILE - 1], values[TILE + 299]) = (3, 5, 4);
    rig.buffer(&values, [TILE + 300, 1, 1], Cells::Counts { max: 5 }, byte);
    rig.buffer(&[0; 9], [3, 3, 1], Cells::Counts { max: 0 }, byte);
}

#[test]
fn large_counts() {
    let cells = Cells::Counts { max: u16::MAX };
    Rig::new().buffer(&[0, 65535, 1, 32768, 0], [5, 1, 1], cells, |v| v as u16);
}

#[test]
fn images_of_two_and_three_dimensions() {
    let (mut rig, counts) = (Rig::new(), Cells::Counts { max: 5 });
    rig.images(counts, (Channel::UnsignedInt8, byte));
    rig.images(Cells::Flags, (Channel::SignedInt16, |v| -(v as i16)));
    rig.images(Cells::Flags, (Channel::UnormInt8, byte));
}

#[test]
fn an_update_is_a_snapshot_that_replaces_the_last() {
    let mut rig = Rig::new();
    let mut mask = rig.cl.upload(&[1u8; 3000]).unwrap();
    let mut pyramid = Pyramid::from_buffer(&rig.cl, &mask, [60, 50], Cells::Flags).unwrap();
    for _ in 0..4 {
        let values = rig.values(3000, 1);
        let flags: Vec<_> = values.iter().copied().map(byte).collect();
        mask.write_from(.., &flags).unwrap();
        pyramid.update(&mask).unwrap();
        mask.fill(.., 1).unwrap();
        assert_eq!(pyramid.total().unwrap() as u32, values.iter().sum::<u32>());
        rig.check(&mut pyramid, &values);
    }
}

#[test]
fn large_masks_stay_in_order_on_an_out_of_order_queue() {
    let queue = QueueOptions::new().out_of_order();
    let cl = OpenCl::builder().queue(queue).build();
    if let Some(cl) = queue_support::unless_old_rusticl(&OpenCl::new().unwrap(), cl) {
        let mut rig = Rig::on(cl);
        for _ in 0..5 {
            let values = rig.values(9 * TILE, 1);
            rig.buffer(&values, [9 * TILE, 1, 1], Cells::Flags, byte);
        }
    }
}

#[test]
fn a_mask_in_host_memory_may_start_anywhere() {
    let mut rig = Rig::new();
    let values = rig.values(TILE + 1, 1);
    let flags: Vec<_> = values.iter().copied().map(byte).collect();
    let builder = Buffer::builder().queue(rig.cl.queue().clone()).len(TILE);
    // SAFETY: the vector outlives the buffer, and nothing writes to either.
    let mask = unsafe { builder.use_host_slice(&flags[1..]) }.build();
    let mask = mask.unwrap();
    let mut pyramid = Pyramid::from_buffer(&rig.cl, &mask, TILE, Cells::Flags).unwrap();
    rig.check(&mut pyramid, &values[1..]);
}

#[test]
fn extra_memory_is_under_half_a_byte_mask() {
    let cl = OpenCl::new().unwrap();
    let mask = cl.zeros::<u8>(10_000).unwrap();
    for cells in [Cells::Flags, Cells::Counts { max: 5 }] {
        let pyramid = Pyramid::from_buffer(&cl, &mask, [100, 100], cells).unwrap();
        assert!(pyramid.bytes() < 5000, "{}", pyramid.bytes());
    }
}

#[test]
fn positions_that_do_not_fit_are_not_written() {
    for rig in both_listings() {
        let mask = rig.cl.upload(&[1u8; 300]).unwrap();
        for cells in [Cells::Flags, Cells::Counts { max: 5 }] {
            let mut pyramid = Pyramid::from_buffer(&rig.cl, &mask, 300, cells).unwrap();
            let mut short = rig.cl.upload(&[BLANK; 299]).unwrap();
            refused(pyramid.positions_into(&mut short), &["300", "299"]);
            assert_eq!(short.to_vec().unwrap(), [BLANK; 299]);
        }
    }
}

#[test]
fn a_count_out_of_range_is_named_and_the_next_update_recovers() {
    let mut rig = Rig::new();
    let mut mask = rig.cl.upload(&[1i32; 600]).unwrap();
    let cells = Cells::Counts { max: 5 };
    let mut pyramid = Pyramid::from_buffer(&rig.cl, &mask, [10, 20, 3], cells).unwrap();
    for stray in [6, 8, -1] {
        mask.fill(243.., stray).unwrap();
        pyramid.update(&mask).unwrap();
        refused(pyramid.total(), &["[3, 4, 1]", "`max` of 5"]);
        refused(pyramid.positions(), &["[3, 4, 1]"]);
    }
    mask.fill(.., 5).unwrap();
    pyramid.update(&mask).unwrap();
    rig.check(&mut pyramid, &[5; 600]);
}

#[test]
fn large_totals_are_exact_or_refused() {
    let cl = OpenCl::new().unwrap();
    // 65,537 cells of 65,535 make 2^32 - 1.
    let mut mask = cl.upload(&vec![u16::MAX; 200_000]).unwrap();
    let cells = Cells::Counts { max: u16::MAX };
    let mut pyramid = Pyramid::from_buffer(&cl, &mask, 200_000, cells).unwrap();
    refused(pyramid.total(), &["does not fit", "4294967294"]);
    mask.fill(65_537.., 0).unwrap();
    pyramid.update(&mask).unwrap();
    refused(pyramid.positions(), &["does not fit"]);
    mask.fill(..1, u16::MAX - 1).unwrap();
    pyramid.update(&mask).unwrap();
    assert_eq!(pyramid.total().unwrap(), u32::MAX as usize - 1);
    if cl.device().max_allocation < 4 * u64::from(u32::MAX - 1) {
        refused(pyramid.positions(), &["allocates at once"]);
    }
}

#[test]
fn wrong_inputs_are_refused() {
    let rig = Rig::new();
    let (cl, flags) = (&rig.cl, Cells::Flags);
    let mask = cl.zeros::<u8>(12).unwrap();
    let sized = |size: [i32; 2]| Pyramid::from_buffer(cl, &mask, size, flags);
    refused(sized([4, 4]), &["16 cells", "12 `uchar`"]);
    refused(sized([4, 0]), &["0 cells"]);
    refused(sized([-4, -3]), &["negative"]);
    refused(sized([1 << 16, 1 << 16]), &["at most 4294967295 cells"]);

    let floats = cl.zeros::<f32>(12).unwrap();
    let counted = Pyramid::from_buffer(cl, &floats, 12, Cells::Counts { max: 5 });
    refused(counted, &["integers", "float"]);
    let format = (Channel::UnsignedInt8, byte as fn(u32) -> u8);
    let line = rig.image(&[0; 12], [12, 1, 1], MemObjectType::Image1d, format);
    refused(Pyramid::from_image(cl, &line, flags), &["2D and 3D"]);

    let mut pyramid = sized([4, 3]).unwrap();
    let image = rig.image(&[0; 12], [4, 3, 1], MemObjectType::Image2d, format);
    refused(pyramid.update(&image), &["12 `uchar`", "image of [4, 3]"]);
    refused(pyramid.update(&floats), &["12 `float`"]);
    refused(pyramid.update(&cl.zeros::<u8>(11).unwrap()), &["11"]);
    let other = OpenCl::new().unwrap();
    let (foreign, mut output) = (other.zeros::<u8>(12).unwrap(), other.zeros(12).unwrap());
    refused(pyramid.update(&foreign), &["input", "another context"]);
    refused(pyramid.positions_into(&mut output), &["another context"]);
    let builder = Buffer::builder().queue(cl.queue().clone()).len(12);
    let mut constant = builder.flags(MemFlags::READ_ONLY).build().unwrap();
    refused(pyramid.positions_into(&mut constant), &["READ_ONLY"]);
    assert_eq!(pyramid.total().unwrap(), 0);
}
