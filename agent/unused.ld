/* Linux maps a program 64 KiB at a time, so code that never runs is resident if it lies among code that does. This
   puts together what an agent in a pod does not use. It changes only the order, so a wrong guess does no harm. */
SECTIONS {
  .text.unused : {
    /* Kubeconfigs, and their ways to log in */
    *(.text.*file_config* .text.*kubeconfig* .text.*saphyr* .text.*granit_parser* .text.*annotate_snippets*)
    *(.text.*connection4exec* .text.*jsonpath* .text.*pest* .text.*regex* .text.*aho_corasick*)
    /* HTTP/2, and TLS before 1.3 */
    *(.text.*2h2* .text.*h2..* .text.*tls12*)
    /* Help, and backtraces */
    *(.text.*clap_builder6output* .text.*clap_builder*error*)
    *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*miniz_oxide*)
    /* Of the C library: looking up names, character sets, and floating point as text */
    *libc.a:ns*(.text) *libc.a:res*(.text) *libc.a:dns*(.text) *libc.a:files-*(.text) *libc.a:get*info*(.text)
    *libc.a:gconv*(.text) *libc.a:*wprintf*(.text) *libc.a:printf_fp*(.text) *libc.a:strto[df]*(.text)
  }
} INSERT AFTER .text;
