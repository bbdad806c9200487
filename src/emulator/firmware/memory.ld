/* One layout for every board. The command line defines CODE_AT, CONSTANTS_AT and RAM_AT. The firmware
 * around the model has sections of its own, so that the rest is the model's alone. */
MEMORY {
    VECTORS (r) : ORIGIN = 0, LENGTH = 1K
    CODE (rx) : ORIGIN = CODE_AT, LENGTH = 4M - 1K
    CONSTANTS (r) : ORIGIN = CONSTANTS_AT, LENGTH = 16M
    RAM (rw) : ORIGIN = RAM_AT, LENGTH = 4M
}
ENTRY(firmware_reset)
SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > VECTORS
    .firmware : { main.o(.text* .rodata*) } > CODE
    .text : { *(.text*) } > CODE
    .ARM.exidx : { *(.ARM.exidx*) } > CODE
    .rodata : { *(.rodata*) *(.ARM.extab*) } > CONSTANTS

    /* The stack comes first, so that an overflow cannot reach the data. QEMU loads .data in place,
     * and starts with RAM cleared. */
    .stack (NOLOAD) : { stack_bottom = .; . += 32K; stack_top = .; } > RAM
    .buffers (NOLOAD) : { main.o(.bss*) } > RAM
    .data : { *(.data*) } > RAM
    .bss (NOLOAD) : { *(.bss*) *(COMMON) } > RAM

    model_flash_bytes = SIZEOF(.text) + SIZEOF(.rodata) + SIZEOF(.data);
    model_static_bytes = SIZEOF(.data) + SIZEOF(.bss);
}
