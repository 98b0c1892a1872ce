#include "scores/tensorboard/format.h"

#include "base/str.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

static uint32_t remainders[256];

/* zlib has only the other CRC-32; this is Castagnoli's. */
static void fill_remainders(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0x82F63B78 : 0);
        remainders[byte] = remainder;
    }
}

uint32_t tfevents_checksum(const void *bytes, size_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        crc = crc >> 8 ^ remainders[(crc ^ ((const uint8_t *)bytes)[i]) & 0xFF];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

bool tfevents_is_header(const void *bytes, uint64_t *length) {
    uint32_t checksum = 0;
    memcpy(length, bytes, RECORD_LENGTH);
    memcpy(&checksum, (const char *)bytes + RECORD_LENGTH, RECORD_CHECKSUM);
    *length = le64toh(*length);
    /* A protocol buffer is under 2 GiB. */
    return *length <= INT32_MAX && le32toh(checksum) == tfevents_checksum(bytes, RECORD_LENGTH);
}

bool tfevents_is_file_name(const char *name) {
    return strstr(name, "tfevents") && !str_ends_with(name, ".profile-empty");
}
