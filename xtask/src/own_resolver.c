// Linked into the static plugin. A static glibc would load the name service modules that the machine's nsswitch.conf
// names, which were built for another glibc and can crash it. Since version 2.34, these two are built in.
#include <nss.h>

__attribute__((constructor)) static void use_only_built_in_services(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
}
