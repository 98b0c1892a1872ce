#include "helpers/observer/budget.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    uint32_t burst;
    uint32_t seconds; /* for one more */
} allowance;

static const allowance for_reads = {64, 10};
static const allowance for_writes = {20000, 5};
static const allowance when_tight = {200, 30};
/* One file that is written over and over must not use up its family's allowance. */
static const allowance for_rewrites = {5000, 60};
static const allowance for_appends = {16, 600};

/* One word, so that threads need no lock: a lost update only grants one more. */
typedef union {
    uint64_t word;
    struct {
        uint64_t tag : 23, spent : 16, told : 1, since : 24;
    };
} account;

#define MIXER 0x9e3779b97f4a7c15U
enum { ACCOUNTS = 1024, TAG_MASK = (1 << 23) - 1, TIME_MASK = (1 << 24) - 1 };

static _Atomic uint64_t families[ACCOUNTS], files[ACCOUNTS];
static atomic_bool is_tight;

void budget_tighten(void) {
    is_tight = true;
}

/* Not time(), which a library that fakes the clock may answer by opening a file. */
static uint32_t seconds_now(void) {
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint32_t)now.tv_sec & TIME_MASK;
}

static _Atomic uint64_t *find_account(_Atomic uint64_t *accounts, uint64_t key, uint32_t *tag) {
    key *= MIXER;
    *tag = (uint32_t)(key >> 31) & TAG_MASK;
    return &accounts[(key >> 54) % ACCOUNTS];
}

static budget_answer spend(_Atomic uint64_t *accounts, uint64_t key, allowance limit) {
    uint32_t tag;
    _Atomic uint64_t *slot = find_account(accounts, key, &tag);
    account a = {atomic_load_explicit(slot, memory_order_relaxed)};
    uint32_t now = seconds_now();
    if (a.tag != tag)
        a = (account){.tag = tag & TAG_MASK, .since = now & TIME_MASK};
    uint32_t waited = (now - (uint32_t)a.since) & TIME_MASK;
    uint32_t spent = a.spent < limit.burst ? (uint32_t)a.spent : limit.burst;
    if (waited >= limit.seconds) {
        uint32_t earned = waited / limit.seconds;
        spent -= earned < spent ? earned : spent;
        a.since = now & TIME_MASK;
    }
    bool granted = spent < limit.burst;
    if (!granted && a.told)
        return BUDGET_REFUSED;
    a.spent = (spent + granted) & UINT16_MAX;
    a.told = a.told || !granted;
    atomic_store_explicit(slot, a.word, memory_order_relaxed);
    return granted ? BUDGET_GRANTED : BUDGET_LAST;
}

#define EACH_BYTE(value) (0x0101010101010101U * (value))

/* Zeroes those of eight characters that may be part of a number. Caches name their folders by
 * hashes, so the first letters are among them. This is the cost of each of a loader's reads. */
static uint64_t without_digits(uint64_t text) {
    uint64_t no_digit = (((text & EACH_BYTE(0x70)) ^ EACH_BYTE('0')) + EACH_BYTE(0x7f));
    uint64_t no_hex = (((text & EACH_BYTE(0x78)) ^ EACH_BYTE('a' - 1)) + EACH_BYTE(0x7f));
    return text & (((no_digit & no_hex & EACH_BYTE(0x80)) >> 7) * 0xff);
}

static uint64_t add_letters(uint64_t hash, const char *from, const char *to) {
    uint64_t text;
    for (; to - from >= 8; from += 8) {
        memcpy(&text, from, sizeof text);
        hash = (hash ^ hash >> 29 ^ without_digits(text)) * MIXER;
    }
    for (text = 0; from < to; from++)
        text = text << 8 | (unsigned char)*from;
    return (hash ^ hash >> 29 ^ without_digits(text)) * MIXER;
}

static uint64_t family_of(record_kind kind, const char *path) {
    enum { LONGEST_EXTENSION = 12 };
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *end = name + strlen(name);
    const char *dot = end;
    while (dot > name && end - dot < LONGEST_EXTENSION && *dot != '.')
        dot--;
    return add_letters(add_letters(kind, path, name), dot > name && *dot == '.' ? dot : end, end);
}

/* One in 256 is asked about properly, which lets the allowance grow back. */
bool budget_is_spent(const char *path) {
    static _Atomic unsigned char turn;
    unsigned char now = atomic_load_explicit(&turn, memory_order_relaxed);
    atomic_store_explicit(&turn, (unsigned char)(now + 1), memory_order_relaxed);
    uint32_t tag;
    const _Atomic uint64_t *slot = find_account(families, family_of(RECORD_READ, path), &tag);
    account a = {atomic_load_explicit(slot, memory_order_relaxed)};
    return now && a.tag == tag && a.told && a.spent >= for_reads.burst;
}

budget_answer budget_ask(record_kind kind, const char *path) {
    if (kind == RECORD_READ)
        return spend(families, family_of(kind, path), for_reads);
    uint64_t file = kind;
    for (const char *c = path; *c; c++)
        file = file * 131 + (unsigned char)*c;
    budget_answer answer = spend(files, file, kind == RECORD_APPENDED ? for_appends : for_rewrites);
    if (answer != BUDGET_GRANTED)
        return kind == RECORD_APPENDED ? BUDGET_REFUSED : answer;
    return spend(families, family_of(kind, path), is_tight ? when_tight : for_writes);
}
