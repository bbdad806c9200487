#include "emit/names.h"

#include "emit/items.h"
#include "emit/spelling.h"

#include <string.h>

Map private_names(Region *region, const char *source, const Map *public,
                  const char *public_prefix) {
    Strings names = macros_and_enumerators(region, source);
    Items items = items_of(region, source);
    for (int i = 0; i < items.count; i++)
        for (int n = 0; items.items[i].kind == ITEM_DEFINITION && n < items.items[i].names.count;
             n++)
            LIST_PUSH(region, names, items.items[i].names.items[n]);
    Map new_names = {0};
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i], *upper = c_upper(region, name);
        if (map_get(public, name) || (public_prefix && starts_with(name, public_prefix)) ||
            name[0] == '_' || starts_with(upper, "INGOT_"))
            continue;
        map_put(region, &new_names, name,
                region_format(region, "%s_%s", strcmp(name, upper) ? "ingot" : "INGOT", name));
    }
    return new_names;
}

bool hides_a_system_header(Region *region, const char *name) {
    static const char headers[] =
        /* C23 */
        " assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal"
        " stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn"
        " string tgmath threads time uchar wchar wctype"
        /* POSIX */
        " aio cpio devctl dirent dlfcn endian fcntl fmtmsg fnmatch ftw glob grp iconv langinfo"
        " libgen libintl monetary mqueue ndbm netdb nl_types poll pthread pwd regex sched search"
        " semaphore spawn strings stropts syslog tar termios ulimit unistd utime utmpx wordexp"
        /* What those include in glibc, newlib, picolibc and MinGW, and what compilers bring */
        " alloca byteswap corecrt cpuid crtdefs cxxabi features getopt ieeefp io malloc memory"
        " mm_malloc newlib paths picolibc reent syslimits unwind vadefs varargs xlocale arm_acle"
        " arm_bf16 arm_cde arm_cmse arm_fp16 arm_mve arm_mve_types arm_neon arm_sve riscv_vector"
        " wasm_simd128 ";
    const char *word = c_upper(region, region_format(region, " %s ", name));
    return strstr(c_upper(region, headers), word) || strstr(word, "INTRIN "); /* x86's hundred */
}
