/* TensorBoard's event files. A record is, in little-endian: a length (8 bytes), the checksum of
 * those (4), a protocol buffer of that length, and its checksum (4). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RECORD_LENGTH = 8, RECORD_CHECKSUM = 4, RECORD_HEADER = RECORD_LENGTH + RECORD_CHECKSUM };
enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_BYTES = 2, WIRE_32 = 5 };

/* Field numbers and constants of event.proto, summary.proto and tensor.proto. */
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum { SESSION_STATUS = 1, STATUS_START = 1, SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SCALAR = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1 };
enum { TENSOR_TYPE = 1, TENSOR_SHAPE = 2, TENSOR_RAW = 4, TENSOR_FLOATS = 5, TENSOR_DOUBLES = 6 };
enum { TENSOR_INT32S = 7, TENSOR_STRING = 8, TENSOR_INT64S = 10 };
enum { SHAPE_DIMENSION = 2, DIMENSION_SIZE = 1 };
enum { TYPE_FLOAT = 1, TYPE_DOUBLE = 2, TYPE_INT32 = 3, TYPE_STRING = 7, TYPE_INT64 = 9 };

/* A masked CRC-32C. */
uint32_t tfevents_checksum(const void *bytes, size_t count);
/* Whether these RECORD_HEADER bytes begin a record; if so, the length of its data. */
bool tfevents_is_header(const void *bytes, uint64_t *length);
/* By TensorBoard's own rule. */
bool tfevents_is_file_name(const char *name);
