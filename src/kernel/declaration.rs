//! Writes the OpenCL C for a [`cl_struct!`](crate::cl_struct), with checks of its layout.

use std::fmt::Write;

use super::structs::Field;
use crate::hash;
use crate::source::layout_checks;

/// Words that a compiler takes for a qualifier or a part of the type where a field's name should
/// be, so that it silently declares no field. It refuses the other keywords by itself.
const KEYWORDS: &str = "global local constant private generic kernel read_only write_only read_write \
    const volatile restrict static extern inline auto register typedef \
    signed unsigned char short int long float double half bool void pipe";

/// One field, as Rust has laid it out.
pub struct StructField {
    name: &'static str,
    offset: usize,
    size: usize,
    align_in_c: usize,
    declare: fn(&str) -> String,
    define: fn(&mut String, &str),
}

impl StructField {
    /// A field of type `T`.
    pub fn of<T: Field>(name: &'static str, offset: usize) -> Self {
        Self {
            name: name.trim_start_matches("r#"),
            size: size_of::<T>(),
            align_in_c: T::ALIGN_IN_C,
            declare: T::declare,
            define: T::define,
            offset,
        }
    }
}

/// Adds a struct's definition to a header that lacks it, after those of the structs in it.
/// `holder` names the field that has this type, and is empty for the outermost struct.
pub fn define_struct(
    header: &mut String,
    name: &str,
    size: usize,
    fields: &[StructField],
    holder: &str,
) {
    for field in fields {
        (field.define)(header, &format!("field `{}` of `{name}`", field.name));
    }
    let guard = format!("OCLKIT_STRUCT_{name}");
    let members = members(size, fields).join(";\n    ");
    let definition = format!(
        "#ifndef {guard}\n#define {guard}\ntypedef struct {name} {{\n    {members};\n}} {name};\n#endif\n"
    );
    if header.contains(&definition) {
        return;
    }
    for field in fields {
        let word = field.name.strip_prefix("__").unwrap_or(field.name);
        if KEYWORDS.split(' ').any(|keyword| keyword == word) {
            let problem = format!(
                "field `{}` of `{name}` is named like a keyword of OpenCL C",
                field.name
            );
            let _ = writeln!(header, "#error \"cl_struct!: {problem}; rename it\"");
        }
    }
    *header += &definition;
    let fingerprint = hex::encode(&hash::bytes(definition.as_bytes())[..7]);
    *header += &layout_checks::wrap(
        name,
        &fingerprint,
        &checks(name, &fingerprint, size, fields, holder),
    );
}

/// The fields' declarations, and padding wherever Rust has more than OpenCL C would add.
fn members(size: usize, fields: &[StructField]) -> Vec<String> {
    let (mut members, mut end) = (Vec::new(), 0_usize);
    for field in fields {
        if field.offset > end.next_multiple_of(field.align_in_c) {
            members.push(format!(
                "uchar oclkit_before_{}[{}]",
                field.name,
                field.offset - end
            ));
        }
        members.push((field.declare)(field.name));
        end = field.offset + field.size;
    }
    // The padding at the end is always spelled out, because rusticl 22.3 leaves it out of the size.
    if size > end {
        members.push(format!("uchar oclkit_padding[{}]", size - end));
    }
    members
}

/// Lines that do not compile unless the struct of this name has Rust's layout. They stand outside
/// the definition's guard, since another struct of the same name may have been defined first.
fn checks(
    name: &str,
    fingerprint: &str,
    size: usize,
    fields: &[StructField],
    holder: &str,
) -> String {
    let layout = format!("OCLKIT_LAYOUT_{name}");
    let one = match holder {
        "" => format!("the one with the field `{}`", fields[0].name),
        holder => format!("the type of {holder}"),
    };
    let mut lines = format!("#ifndef {layout}\n#define {layout} 0x{fingerprint}\n");
    let mut assert = |condition: String, claim: String| {
        let _ = writeln!(
            lines,
            "__extension__ _Static_assert({condition}, \"cl_struct!: in Rust, {claim}\");"
        );
    };
    for field in fields {
        let (field, offset, size) = (field.name, field.offset, field.size);
        assert(
            format!("__builtin_offsetof({name}, {field}) == {offset}"),
            format!("field `{field}` of `{name}` is at offset {offset}"),
        );
        assert(
            format!("sizeof((({name} *)0)->{field}) == {size}"),
            format!("field `{field}` of `{name}` has {size} bytes"),
        );
    }
    let last = fields[fields.len() - 1].name;
    assert(
        format!("sizeof({name}) == {size}"),
        format!("`{name}` ends after {size} bytes, with field `{last}`"),
    );
    lines
        + &format!(
            "#elif {layout} != 0x{fingerprint}\n\
        #error \"cl_struct!: two different structs are named `{name}`; rename {one}\"\n#endif\n"
        )
}
