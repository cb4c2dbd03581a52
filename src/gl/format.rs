//! GL's pixel formats and texture targets, and what they are in OpenCL.

use glow::*;
use ocl::core::{
    GlTextureTarget, ImageChannelDataType, ImageChannelOrder, ImageFormat, MemObjectType,
};

/// An internal format of GL.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub internal: u32,
    /// The `format` and `type` that transfer its pixels unchanged.
    pub transfer: (u32, u32),
    pub pixel_bytes: usize,
    order: ImageChannelOrder,
    channel: ImageChannelDataType,
}

impl Format {
    /// Takes the formats of `cl_khr_gl_sharing` that GL can render to. sRGB is left out, because
    /// some drivers decode it for a kernel and some do not.
    pub fn new(internal: u32) -> Result<Format, String> {
        use ImageChannelDataType::*;
        // The formats with one, two and four channels; the channel in GL and OpenCL; its size.
        const FAMILIES: [([u32; 3], u32, ImageChannelDataType, usize); 10] = [
            ([R8, RG8, RGBA8], UNSIGNED_BYTE, UnormInt8, 1),
            ([R16, RG16, RGBA16], UNSIGNED_SHORT, UnormInt16, 2),
            ([R16F, RG16F, RGBA16F], HALF_FLOAT, HalfFloat, 2),
            ([R32F, RG32F, RGBA32F], FLOAT, Float, 4),
            ([R8I, RG8I, RGBA8I], BYTE, SignedInt8, 1),
            ([R16I, RG16I, RGBA16I], SHORT, SignedInt16, 2),
            ([R32I, RG32I, RGBA32I], INT, SignedInt32, 4),
            ([R8UI, RG8UI, RGBA8UI], UNSIGNED_BYTE, UnsignedInt8, 1),
            ([R16UI, RG16UI, RGBA16UI], UNSIGNED_SHORT, UnsignedInt16, 2),
            ([R32UI, RG32UI, RGBA32UI], UNSIGNED_INT, UnsignedInt32, 4),
        ];
        const LAYOUTS: [(ImageChannelOrder, usize, u32, u32); 3] = [
            (ImageChannelOrder::R, 1, RED, RED_INTEGER),
            (ImageChannelOrder::Rg, 2, RG, RG_INTEGER),
            (ImageChannelOrder::Rgba, 4, RGBA, RGBA_INTEGER),
        ];
        let internal = if internal == RGBA { RGBA8 } else { internal };
        let found = FAMILIES
            .into_iter()
            .find_map(|(formats, gl_type, channel, bytes)| {
                let layout = formats.iter().position(|&format| format == internal)?;
                let (order, channels, real, integer) = LAYOUTS[layout];
                let is_real = matches!(channel, UnormInt8 | UnormInt16 | HalfFloat | Float);
                let transfer = (if is_real { real } else { integer }, gl_type);
                Some(Format {
                    internal,
                    transfer,
                    pixel_bytes: channels * bytes,
                    order,
                    channel,
                })
            });
        found.ok_or_else(|| {
            format!(
                "its internal format {internal:#06x} has no portable OpenCL counterpart; use an \
                 R, RG or RGBA format such as GL_RGBA8, GL_RGBA16F or GL_R32F"
            )
        })
    }

    pub fn in_opencl(self) -> ImageFormat {
        ImageFormat::new(self.order, self.channel)
    }
}

/// A texture target of GL.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub name: GlTextureTarget,
    /// Where the texture is bound, and the query for what is bound there.
    pub point: (u32, u32),
    pub image_type: MemObjectType,
}

impl Target {
    pub fn new(target: u32) -> Result<Target, String> {
        use GlTextureTarget::*;
        use MemObjectType::{Image2d, Image2dArray, Image3d};
        let cube = (TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP);
        let (name, point, image_type) = match target {
            TEXTURE_2D => (GlTexture2d, (target, TEXTURE_BINDING_2D), Image2d),
            TEXTURE_RECTANGLE => (
                GlTextureRectangle,
                (target, TEXTURE_BINDING_RECTANGLE),
                Image2d,
            ),
            TEXTURE_2D_ARRAY => (
                GlTexture2dArray,
                (target, TEXTURE_BINDING_2D_ARRAY),
                Image2dArray,
            ),
            TEXTURE_3D => (GlTexture3d, (target, TEXTURE_BINDING_3D), Image3d),
            TEXTURE_CUBE_MAP_POSITIVE_X => (GlTextureCubeMapPositiveX, cube, Image2d),
            TEXTURE_CUBE_MAP_NEGATIVE_X => (GlTextureCubeMapNegativeX, cube, Image2d),
            TEXTURE_CUBE_MAP_POSITIVE_Y => (GlTextureCubeMapPositiveY, cube, Image2d),
            TEXTURE_CUBE_MAP_NEGATIVE_Y => (GlTextureCubeMapNegativeY, cube, Image2d),
            TEXTURE_CUBE_MAP_POSITIVE_Z => (GlTextureCubeMapPositiveZ, cube, Image2d),
            TEXTURE_CUBE_MAP_NEGATIVE_Z => (GlTextureCubeMapNegativeZ, cube, Image2d),
            _ => {
                return Err(format!(
                    "the target {target:#06x} is not GL_TEXTURE_2D, GL_TEXTURE_RECTANGLE, \
                     GL_TEXTURE_2D_ARRAY, GL_TEXTURE_3D or one face of a cube map"
                ));
            }
        };
        Ok(Target {
            name,
            point,
            image_type,
        })
    }

    pub fn is_layered(self) -> bool {
        self.image_type != MemObjectType::Image2d
    }
}
