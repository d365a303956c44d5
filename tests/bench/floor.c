// The least that reading cgroups can cost: it reads the files that it is given once a second, and keeps nothing.

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int count, char **paths) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    int files[count];
    for (int index = 1; index < count; index++) {
        files[index] = open(paths[index], O_RDONLY);
    }
    for (char text[8192];; sleep(1)) {
        for (int index = 1; index < count; index++) {
            if (pread(files[index], text, sizeof text, 0) <= 0) {
                perror(paths[index]);
                return 1;
            }
        }
    }
}
