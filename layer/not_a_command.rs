//! What happens if someone runs this library, which `cargo install` puts among the commands.
//!
//! No dynamic linker has prepared it then, so this can only call the kernel: it writes a line to
//! standard error and exits with 2.

macro_rules! entry_point {
    ($($instruction:literal),*) => {
        std::arch::global_asm!(
            ".pushsection .text.entry, \"ax\"",
            ".globl _start",
            ".balign 4",
            "_start:",
            $($instruction,)*
            r#"2: .ascii "oclkit-layer is the library behind `oclkit run`, not a command\n""#,
            ".popsection",
        );
    };
}

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
entry_point!(
    "mov edi, 2", "lea rsi, [rip + 2f]", "mov edx, 63", "mov eax, 1", "syscall",
    "mov edi, 2", "mov eax, 60", "syscall"
);

#[cfg(target_arch = "aarch64")]
#[rustfmt::skip]
entry_point!(
    "mov x0, 2", "adr x1, 2f", "mov x2, 63", "mov x8, 64", "svc 0",
    "mov x0, 2", "mov x8, 93", "svc 0"
);
