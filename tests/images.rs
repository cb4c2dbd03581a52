//! Images of every type and format keep their bytes.

mod common;

use common::*;
use oclkit::ocl::builders::{ImageDescriptor, ImageFormat};
use oclkit::ocl::core::{self, ImageChannelDataType as Channel, ImageChannelOrder as Order};
use oclkit::ocl::enums::MemObjectType::*;
use oclkit::ocl::{Image, MemFlags};
use oclkit::{Error, ImageExt, OpenCl};

fn bytes(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

#[test]
fn every_channel_order_takes_its_own_length() {
    use Order::*;
    let cl = OpenCl::new().unwrap();
    let supported =
        Image::<u8>::supported_formats(cl.context(), MemFlags::READ_WRITE, Image2d).unwrap();
    let supported: Vec<_> = supported
        .iter()
        .flatten()
        .map(|it| (it.channel_order, it.channel_data_type))
        .collect();
    let one = [R, A, Intensity, Luminance, Depth].map(|order| (order, 1));
    let more = [(Rg, 2), (Ra, 2), (Rgba, 4), (Bgra, 4), (Argb, 4)];
    let types = [
        (Channel::UnormInt8, 1),
        (Channel::UnormInt16, 2),
        (Channel::HalfFloat, 2),
        (Channel::Float, 4),
    ];
    let plain = (one.into_iter().chain(more))
        .flat_map(|(order, count)| types.map(|(channel, size)| (order, channel, count * size)));
    let packed = [(Channel::UnormShort565, 2), (Channel::UnormInt101010, 4)];
    let packed = packed
        .into_iter()
        .flat_map(|(channel, size)| [(Rgb, channel, size), (Rgbx, channel, size)]);
    for (order, channel, pixel) in plain.chain(packed) {
        let data = bytes(12 * pixel);
        let image = cl.image([4, 3], order, channel, &data);
        if !supported.contains(&(order, channel)) {
            assert!(
                matches!(image, Err(Error::Unsupported { .. })),
                "{order:?} {channel:?}"
            );
            continue;
        }
        assert_eq!(
            image.unwrap().to_vec().unwrap(),
            data,
            "{order:?} {channel:?}"
        );
        for len in [3 * pixel, 48 * pixel] {
            assert_has(
                cl.image([4, 3], order, channel, &bytes(len)).unwrap_err(),
                &["do not make"],
            );
        }
    }
}

#[test]
fn every_image_type_is_read_whole() {
    let (cl, data) = (OpenCl::new().unwrap(), bytes(1024));
    let (order, channel) = (Order::Rgba, Channel::UnsignedInt8);
    assert_eq!(
        cl.image([256], order, channel, &data)
            .unwrap()
            .to_vec()
            .unwrap(),
        data
    );
    let buffer = cl.upload(&data).unwrap();
    for (kind, [width, height, depth, layers]) in [
        (Image1d, [256, 0, 0, 0]),
        (Image1dArray, [64, 1, 1, 4]),
        (Image1dBuffer, [256, 1, 1, 0]),
        (Image2d, [32, 8, 0, 0]),
        (Image2dArray, [16, 4, 1, 4]),
        (Image3d, [8, 8, 4, 0]),
    ] {
        let from = (kind == Image1dBuffer).then(|| core::Mem::clone(&buffer));
        let (flags, data_now) = match from {
            Some(_) => (MemFlags::READ_WRITE, None),
            None => (MemFlags::COPY_HOST_PTR, Some(&*data)),
        };
        let shape = ImageDescriptor::new(kind, width, height, depth, layers, 0, 0, from);
        // SAFETY: each shape has 256 pixels of four bytes.
        let image = unsafe {
            Image::new(
                cl.queue(),
                flags,
                ImageFormat::new(order, channel),
                shape,
                data_now,
            )
        };
        assert!(image.unwrap().to_vec().unwrap() == data, "{kind:?}");
    }
}
