/* libbpf's reader hands over all that there is, where the merge takes one record at a time. */
#include "source/bpf/run/mailbox.h"

#include "source/bpf/code/maps.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The kernel maps the data twice over, so that no message is in two parts. */
int mailbox_open(struct mailbox *mailbox, size_t size, struct why *why)
{
    size_t page = (size_t)getpagesize();
    int fd = maps_new(BPF_MAP_TYPE_RINGBUF, 0, 0, size, why);

    if (fd < 0)
        return fd;
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *producer = consumer == MAP_FAILED
                         ? MAP_FAILED
                         : mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (producer != MAP_FAILED) {
        *mailbox = (struct mailbox){ fd, size, consumer, (void *)producer, producer + page, 0 };
        return 0;
    }
    int code = why_set(why, -errno, "cannot map a BPF ring (%s)", strerror(errno));
    if (consumer != MAP_FAILED)
        munmap(consumer, page);
    close(fd);
    return code;
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox->size) {
        munmap(mailbox->consumer, (size_t)getpagesize());
        munmap((void *)mailbox->producer, (size_t)getpagesize() + 2 * mailbox->size);
        close(mailbox->fd);
    }
    *mailbox = (struct mailbox){ 0 };
}

unsigned mailbox_percent_full(const struct mailbox *mailbox)
{
    uint64_t written = __atomic_load_n(mailbox->producer, __ATOMIC_RELAXED);

    return (unsigned)(100 * (written - mailbox->position) / mailbox->size);
}

const void *mailbox_next(struct mailbox *mailbox, uint32_t *size)
{
    __atomic_store_n(mailbox->consumer, mailbox->position, __ATOMIC_RELEASE);
    if (mailbox->position == __atomic_load_n(mailbox->producer, __ATOMIC_ACQUIRE))
        return NULL;
    const char *head = mailbox->data + (mailbox->position & (mailbox->size - 1));
    *size = __atomic_load_n((const uint32_t *)head, __ATOMIC_ACQUIRE);
    if (*size & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    mailbox->position += roundup(*size + BPF_RINGBUF_HDR_SZ, sizeof(uint64_t));
    return head + BPF_RINGBUF_HDR_SZ;
}
