/* compressed.c - gzip, zstd, xz and bzip2, and what atrace -z writes.  Several streams may follow
 * each other. */
#include "import/reader.h"

#include <bzlib.h>
#include <lzma.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define CHUNK ((size_t)128 << 10)
#define ZLIB_OR_GZIP (MAX_WBITS + 32)
#define XZ_MEMORY ((uint64_t)2 << 30)

union state {
    z_stream zlib;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    bz_stream bzip2;
};

/* A step takes from in and room, and leaves them at what it did not use. */
struct flow {
    const char *in;
    char *out;
    size_t left, room;
};

enum step { STEP_MORE, STEP_END, STEP_DAMAGED };

static enum step outcome(bool is_end, bool is_sound)
{
    if (is_end)
        return STEP_END;
    return is_sound ? STEP_MORE : STEP_DAMAGED;
}

static bool zlib_start(union state *state)
{
    return inflateInit2(&state->zlib, ZLIB_OR_GZIP) == Z_OK;
}

static enum step zlib_step(union state *state, struct flow *flow)
{
    z_stream *stream = &state->zlib;

    stream->next_in = (Bytef *)flow->in, stream->avail_in = (uInt)flow->left;
    stream->next_out = (Bytef *)flow->out, stream->avail_out = (uInt)flow->room;
    int code = inflate(stream, Z_NO_FLUSH);
    flow->left = stream->avail_in, flow->room = stream->avail_out;
    return outcome(code == Z_STREAM_END, code == Z_OK || code == Z_BUF_ERROR);
}

static void zlib_end(union state *state)
{
    inflateEnd(&state->zlib);
}

static bool zstd_start(union state *state)
{
    return (state->zstd = ZSTD_createDStream());
}

static enum step zstd_step(union state *state, struct flow *flow)
{
    ZSTD_inBuffer in = { flow->in, flow->left, 0 };
    ZSTD_outBuffer out = { flow->out, flow->room, 0 };
    size_t code = ZSTD_decompressStream(state->zstd, &out, &in);

    flow->left -= in.pos, flow->room -= out.pos;
    return outcome(code == 0, !ZSTD_isError(code));
}

static void zstd_end(union state *state)
{
    ZSTD_freeDStream(state->zstd);
}

static bool xz_start(union state *state)
{
    return lzma_stream_decoder(&state->xz, XZ_MEMORY, 0) == LZMA_OK;
}

static enum step xz_step(union state *state, struct flow *flow)
{
    lzma_stream *stream = &state->xz;

    stream->next_in = (const uint8_t *)flow->in, stream->avail_in = flow->left;
    stream->next_out = (uint8_t *)flow->out, stream->avail_out = flow->room;
    lzma_ret code = lzma_code(stream, LZMA_RUN);
    flow->left = stream->avail_in, flow->room = stream->avail_out;
    return outcome(code == LZMA_STREAM_END, code == LZMA_OK || code == LZMA_BUF_ERROR);
}

static void xz_end(union state *state)
{
    lzma_end(&state->xz);
}

static bool bzip2_start(union state *state)
{
    return BZ2_bzDecompressInit(&state->bzip2, 0, 0) == BZ_OK;
}

static enum step bzip2_step(union state *state, struct flow *flow)
{
    bz_stream *stream = &state->bzip2;

    stream->next_in = (char *)flow->in, stream->avail_in = (unsigned)flow->left;
    stream->next_out = flow->out, stream->avail_out = (unsigned)flow->room;
    int code = BZ2_bzDecompress(stream);
    flow->left = stream->avail_in, flow->room = stream->avail_out;
    return outcome(code == BZ_STREAM_END, code == BZ_OK);
}

static void bzip2_end(union state *state)
{
    BZ2_bzDecompressEnd(&state->bzip2);
}

static const struct codec {
    const char *signature;
    size_t head; /* bytes of it that come before the stream */
    bool (*start)(union state *state);
    enum step (*step)(union state *state, struct flow *flow);
    void (*end)(union state *state);
} codecs[] = {
    { "\x1f\x8b", 0, zlib_start, zlib_step, zlib_end },
    { "TRACE:\n\x78\x9c", sizeof("TRACE:\n") - 1, zlib_start, zlib_step, zlib_end },
    { "\x28\xb5\x2f\xfd", 0, zstd_start, zstd_step, zstd_end },
    { "\x50\x2a\x4d\x18", 0, zstd_start, zstd_step, zstd_end }, /* as pzstd starts */
    { "\3757zXZ", 0, xz_start, xz_step, xz_end },
    { "BZh", 0, bzip2_start, bzip2_step, bzip2_end },
};

static const struct codec *find_codec(struct bytes bytes)
{
    for (size_t i = 0; i < ARRAY_COUNT(codecs); i++)
        if (bytes_skip(&bytes, codecs[i].signature, strlen(codecs[i].signature)))
            return &codecs[i];
    return NULL;
}

static bool recognises(struct bytes bytes)
{
    return find_codec(bytes);
}

/* Returns how the stream ended, or an error. */
static int unpack_stream(struct import_file *file, const struct codec *codec, struct bytes *bytes,
                         int to)
{
    char buffer[CHUNK];
    union state state;
    int result = STEP_MORE;

    memset(&state, 0, sizeof(state));
    if (!codec->start(&state))
        return -ENOMEM;
    bytes_take(bytes, codec->head);
    for (bool moved = true; result == STEP_MORE && moved && import_reached(file, bytes->at);) {
        size_t offered = MIN(bytes->left, CHUNK);
        struct flow flow = { bytes->at, buffer, offered, CHUNK };

        result = (int)codec->step(&state, &flow);
        bytes_take(bytes, offered - flow.left);
        moved = flow.left < offered || flow.room < CHUNK;
        errno = ENOSPC;
        if (write(to, buffer, CHUNK - flow.room) != (ssize_t)(CHUNK - flow.room))
            result = -errno;
    }
    codec->end(&state);
    return result;
}

static int unpack(struct import_file *file, struct bytes bytes, int to, struct why *why)
{
    int result = STEP_END;

    for (const struct codec *codec; result == STEP_END && (codec = find_codec(bytes));)
        result = unpack_stream(file, codec, &bytes, to);
    if (result < 0)
        return why_set(why, result, "cannot decompress it: %s", strerror(-result));
    while (result == STEP_END && bytes_skip(&bytes, "", 1)) /* tapes pad with zeros */
        continue;
    if (result == STEP_MORE)
        import_stopped(file, bytes.at, "the compressed data is cut short");
    else if (result == STEP_DAMAGED || bytes.left > 0)
        import_stopped(file, bytes.at, "the compressed data is damaged");
    return 0;
}

const struct reader compressed_reader = { .recognises = recognises, .unwrap = unpack };
