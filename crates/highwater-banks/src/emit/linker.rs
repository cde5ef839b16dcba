//! The fragment of a linker script that places the banks.

/// For the object `pool` of `bytes`, in a section of that name.
pub(super) fn script(pool: &str, bytes: u64, bank_bytes: u64) -> String {
    let bank =
        |number: u64| format!("    {pool}_{number} = {pool}_start + {:#x};\n", number * bank_bytes);
    let banks: String = (0..bytes.div_ceil(bank_bytes)).map(bank).collect();
    let alignment = 1_u64 << bank_bytes.trailing_zeros();
    format!(
        "/* Places {pool} on banks of {bank_bytes} bytes. Give it to GNU ld with -T, before any other
   script, and the first bank's address with --defsym={pool}_origin=ADDRESS before that.
   Start-up code must clear {pool}_start to {pool}_end, as it does .bss.
   {pool}_0 and so on are the starts of the banks in use. */
SECTIONS
{{
  .{pool} (DEFINED({pool}_origin) ? {pool}_origin : ALIGN({alignment:#x})) (NOLOAD) :
  {{
    {pool}_start = .;
    KEEP(*(.bss.{pool}))
    {pool}_end = .;
{banks}  }}
}}
INSERT AFTER .bss;
"
    )
}
