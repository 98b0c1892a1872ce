#include "gpu/choose.h"
#include "gpu/peer.h"
#include "gpu/suspend.h"
#include "gpu/topo_text.h"
#include "os/disk.h"
#include "os/headroom.h"
#include "os/path.h"
#include "queue/queue.h"
#include "reserve/grant.h"
#include "unit/unit.h"

#include <stdio.h>

static gpu_snapshot machine(size_t count, gpu_link link) {
    gpu_snapshot s = {.device_count = count, .card_count = count};
    s.devices = mem_alloc(count, sizeof *s.devices);
    s.links = mem_alloc(count * count, sizeof *s.links);
    for (size_t i = 0; i < count; i++) {
        s.devices[i] = (gpu_device){.index = (int)i, .memory_total = known_int(16LL << 30)};
        snprintf(s.devices[i].uuid, GPU_UUID_SIZE, "GPU-%zu%zuab", i / 2, i);
        snprintf(s.devices[i].bus_id, sizeof s.devices[i].bus_id, "bus%u", (unsigned)i);
    }
    for (size_t i = 0; i < count * count; i++)
        s.links[i] = link;
    return s;
}

static void assert_list(const gpu_snapshot *s, gpu_list list, const char *expected) {
    AUTO_FREE char *mask = gpu_mask_for(s, &list, &(gpu_masks){0});
    assert_string_equal(mask, expected);
}

static void put(const char *path, const char *text) {
    AUTO_FREE char *parent = path_parent(path);
    assert_true(disk_make_dirs(parent, DISK_PRIVATE_DIR, NULL));
    assert_true(disk_write_file(path, text, strlen(text), DISK_PRIVATE, DISK_CACHED, NULL));
}

TEST(masks_read_as_cuda_reads_them) {
    static const char *const cases[][2] = {
        {NULL, "0,1,2,3"},   {"", ""},          {"-1", ""},         {"2,1", "2,1"},
        {"0,2,-1,1", "0,2"}, {"0,0", ""},       {"1gpu2", "1"},     {" 1 , 3", "1,3"},
        {"1,9,2", "1"},      {"1,,2", "1"},     {"GPU-13", "3"},    {"GPU-1", ""},
        {"GPU-12,0", "2"},   {"0,GPU-12", "0"}, {"NoDevFiles", ""}, {"GPU-00,GPU-00ab", ""},
    };
    AUTO_SNAPSHOT s = machine(4, (gpu_link){0});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_MASKS masks = {0};
        if (cases[i][0])
            strvec_assign(&masks, "CUDA_VISIBLE_DEVICES", cases[i][0]);
        assert_list(&s, gpu_mask_visible(&s, &masks), cases[i][1]);
    }
}

TEST(torque_file_is_filtered_by_host) {
    AUTO_FREE char *mask =
        gpu_mask_from_torque("a-gpu1-gpu3\r\na-gpu10-gpu0\na-gpu1.lab-gpu1\nrubbish", "a-gpu1.lab");
    assert_string_equal(mask, "3,1");
}

TEST(a_large_machine_is_searched_greedily) {
    AUTO_SNAPSHOT s = machine(32, (gpu_link){.path = GPU_PATH_SYS});
    for (size_t a = 1; a < 32; a += 4)
        for (size_t b = 1; b < 32; b += 4)
            s.links[a * 32 + b].direct_links = 2;
    gpu_list all = gpu_mask_visible(&s, NULL);
    gpu_list chosen;
    assert_true(gpu_choose(&s, &all, (gpu_wish){.count = 8, .needs_peers = true}, &chosen));
    assert_list(&s, chosen, "1,5,9,13,17,21,25,29");
    assert_false(gpu_choose(&s, &all, (gpu_wish){.count = 9, .needs_peers = true}, &chosen));
}

TEST(pasted_tables_are_read) {
    static const char *const pastes[] = {
        "| | GPU0 | GPU1 |\n|---|---|---|\n| GPU0 | X | NV2 | 0-3,8 |\n| GPU1 | NV2 | X | 4 |",
        "[4mGPU0 GPU1[0m\n[rank 0] GPU0 X NV2 0-3,8 0\n[rank 0] GPU1 NV2 X N/A",
        "GPU0 is slow:\n,GPU0,GPU1\nGPU0,X,NV2,0-3,8\nGPU1,NV2,X,4\nX = Self",
        "gpu01: GPU0 GPU1\ngpu01: GPU0 X NV2 0-3,8\ngpu01: GPU1 NV2 X 4-7",
        "GPU0 GPU1 CPU Affinity GPU0 X NV2 0-3,8 GPU1 NV2 X 4-7 Legend: X = Self",
        "GPU0 X NV2NODE PIXSYS0-3,8 0\nGPU1 NV2 X NODENODE SYS4-7 1",
        "GPU0 x16\nGPU0 X NV2 0-3,8\nGPU1 NV2 X\nWhy is GPU0 to GPU1 NV2?",
    };
    for (size_t i = 0; i < COUNT_OF(pastes); i++) {
        AUTO_SNAPSHOT s = {0};
        AUTO_BUFFER cpus = {0};
        assert_true(gpu_topo_parse(pastes[i], &s, NULL));
        assert_int_equal(s.card_count, 2);
        assert_int_equal(gpu_link_between(&s, 1, 0).direct_links, 2);
        gpu_cpus_format(&s.devices[0].cpus, &cpus);
        assert_string_equal(buffer_text(&cpus), "0-3,8");
    }
}

TEST(a_numa_node_is_not_taken_for_a_blank_list_of_cpus) {
    AUTO_SNAPSHOT s = {0};
    AUTO_BUFFER cpus = {0};
    assert_true(gpu_topo_parse("GPU0\t X \tPSB\t0-3\t0\nGPU1\tPSB\t X \t\t1\t\tN/A", &s, NULL));
    assert_int_equal(gpu_link_between(&s, 0, 1).path, GPU_PATH_BOARD);
    gpu_cpus_format(&s.devices[1].cpus, &cpus);
    assert_string_equal(buffer_text(&cpus), "");
}

#define LINKS_TABLE "GPU0 X PIX\nGPU1 PIX X\n"
#define PEER_TABLE(kind, cell) "$ nvidia-smi topo -p2p " kind "\nGPU0 X " cell "\nGPU1 " cell " X\n"

TEST(peer_access_comes_from_the_table_for_reads_wherever_it_stands) {
    static const struct {
        const char *text;
        gpu_peer peer;
    } cases[] = {
        {PEER_TABLE("r", "OK") LINKS_TABLE, GPU_PEER_OK},
        {LINKS_TABLE PEER_TABLE("n", "NS"), GPU_PEER_UNKNOWN},
        {LINKS_TABLE PEER_TABLE("a", "NS") PEER_TABLE("r", "OK"), GPU_PEER_OK},
        {LINKS_TABLE PEER_TABLE("r", "CNS") PEER_TABLE("w", "OK"), GPU_PEER_NO_CHIPSET},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_SNAPSHOT s = {0};
        assert_true(gpu_topo_parse(cases[i].text, &s, NULL));
        assert_int_equal(gpu_link_between(&s, 0, 1).peer, cases[i].peer);
    }
}

TEST(damaged_tables_are_refused) {
    static const char *const cases[][2] = {
        {"GPU0 GPU1 GPU2\nGPU0 X PIX PIX\nGPU1 PIX X PIX\n", "only 2 have a row"},
        {"GPU0 X PIX\nGPU1 PHB X\n", "line 2: GPU1 to GPU0 is PHB"},
        {"GPU0 X QQQ\nGPU1 PHB X\n", "line 1: GPU0 has no known link to GPU1"},
        {"GPU0 X PIX\nGPU1 X\n", "line 2: GPU1's row has no X"},
        {"GPU0 X PIX\nGPU1 PIX X\nGPU0 X PIX\n", "one host"},
        {"GPU0 X OK\nGPU1 OK X\n", "table of peer access"},
        {LINKS_TABLE "GPU2 OK OK X\n", "line 3: GPU2 has peer access but no links"},
        {"GPU64 X\n", "limit"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        gpu_snapshot s = {0};
        errinfo err;
        assert_false(gpu_topo_parse(cases[i][0], &s, &err));
        assert_contains(err.text, cases[i][1]);
    }
}

static void assert_cause(const gpu_snapshot *s, const char *cause) {
    AUTO_PEER_REPORT report = gpu_peer_diagnose(s, "pci");
    assert_int_equal(report.fault_count, 1);
    assert_contains(report.faults[0].cause, cause);
}

TEST(sysfs_narrows_the_cause_down) {
    AUTO_SNAPSHOT s = machine(2, (gpu_link){GPU_PATH_PXB, .peer = GPU_PEER_NO_CHIPSET});
    put("root/switch/vendor", "0x1000\n");
    put("root/switch/device", "0xc010\n");
    put("root/switch/a/gpu/device", "0x102d\n");
    put("root/switch/b/gpu/device", "0x102d\n");
    put("groups/1/type", "identity\n");
    put("groups/2/type", "identity\n");
    assert_true(disk_make_dir("pci", DISK_PRIVATE_DIR, NULL) &&
                disk_symlink("../root/switch/a/gpu", "pci/bus0", NULL) &&
                disk_symlink("../root/switch/b/gpu", "pci/bus1", NULL) &&
                disk_symlink("../../../../groups/1", "pci/bus0/iommu_group", NULL) &&
                disk_symlink("../../../../groups/2", "pci/bus1/iommu_group", NULL));
    assert_cause(&s, "switch that they share (1000:c010)");
    put("root/switch/vendor", "0x10b5\n");
    put("root/switch/device", "0x8747\n");
    assert_cause(&s, "ACS on their switch");
    put("groups/2/type", "DMA-FQ\n");
    assert_cause(&s, "IOMMU translates");
    put("root/switch/b/gpu/device", "0x1db5\n");
    assert_cause(&s, "different chips");
    s.links[1].peer = GPU_PEER_OK;
    AUTO_PEER_REPORT report = gpu_peer_diagnose(&s, "pci");
    assert_int_equal(report.fault_count, 0);
    assert_contains(report.cautions.items[0], "iommu=pt");
}

static ticket *add_ticket(ticket_list *list, const gpu_snapshot *s, uid_t user, uint16_t count) {
    ticket *t = ARRAY_ADD(list->items, list->count);
    *t = (ticket){.user = user, .responsive = true, .counts = {count}, .choices = 1};
    t->arrived = (double)list->count;
    snprintf(t->name, sizeof t->name, "%zu", list->count);
    gpu_list all = gpu_mask_visible(s, NULL);
    gpu_list_uuids(s, &all, &t->allowed);
    return t;
}

static void assert_gets(const gpu_snapshot *s, const ticket_list *tickets, size_t which,
                        const char *expected) {
    grant decided;
    grant_decide(&(grant_world){.snapshot = s, .tickets = tickets}, &tickets->items[which],
                 &decided);
    assert_list(s, decided.chosen, expected);
}

TEST(waiters_leave_what_those_ahead_need) {
    AUTO_SNAPSHOT s = machine(4, (gpu_link){0});
    AUTO_TICKETS tickets = {0};
    add_ticket(&tickets, &s, 1, 1);
    add_ticket(&tickets, &s, 2, 2);
    add_ticket(&tickets, &s, 3, 2);
    add_ticket(&tickets, &s, 1, 1);
    assert_gets(&s, &tickets, 0, "0");
    assert_gets(&s, &tickets, 1, "1,2");
    assert_gets(&s, &tickets, 2, "");
    assert_gets(&s, &tickets, 3, "");
    tickets.items[2].responsive = false;
    assert_gets(&s, &tickets, 3, "3");
}

TEST(an_urgent_run_that_starts_first_does_not_cost_a_colleague_the_turn) {
    AUTO_SNAPSHOT s = machine(2, (gpu_link){0});
    AUTO_TICKETS tickets = {0};
    add_ticket(&tickets, &s, 1, 1);
    add_ticket(&tickets, &s, 2, 1);
    add_ticket(&tickets, &s, 1, 1)->priority = 5;
    assert_gets(&s, &tickets, 0, "");
    assert_gets(&s, &tickets, 1, "0");
    assert_gets(&s, &tickets, 2, "1");
    strvec_add(&tickets.items[2].held, s.devices[1].uuid);
    assert_gets(&s, &tickets, 0, "");
    assert_gets(&s, &tickets, 1, "0");
}

TEST(a_waiter_far_back_follows_one_that_it_cannot_pass) {
    AUTO_SNAPSHOT s = machine(2, (gpu_link){0});
    AUTO_TICKETS tickets = {0};
    for (int i = 0; i < GRANT_NOTICE + 3; i++)
        add_ticket(&tickets, &s, 1, 1);
    grant_world world = {.snapshot = &s, .tickets = &tickets};
    grant decided;
    grant_decide(&world, &tickets.items[GRANT_NOTICE - 1], &decided);
    assert_null(decided.herald);
    grant_decide(&world, &tickets.items[GRANT_NOTICE + 2], &decided);
    assert_ptr_equal(decided.herald, &tickets.items[2]);
    strvec_free(&tickets.items[5].allowed);
    strvec_add(&tickets.items[5].allowed, s.devices[0].uuid);
    grant_decide(&world, &tickets.items[GRANT_NOTICE + 2], &decided);
    assert_ptr_equal(decided.herald, &tickets.items[1]);
    tickets.items[1].user = 2;
    grant_decide(&world, &tickets.items[GRANT_NOTICE + 2], &decided);
    assert_ptr_equal(decided.herald, &tickets.items[0]);
    tickets.items[0].user = 2;
    grant_decide(&world, &tickets.items[GRANT_NOTICE + 2], &decided);
    assert_null(decided.herald);
}

TEST(a_queue_that_was_cleaned_out_does_not_pass_for_an_empty_one) {
    setenv("RUNNER_LOCK_DIR", "locks", 1);
    AUTO(queue_withdraw) queue_entry *entry = queue_post(&(ticket){0}, NULL);
    AUTO_TICKETS tickets = {0};
    errinfo err;
    assert_true(queue_read_others(entry, &tickets, &err));
    assert_true(disk_remove_tree("locks", NULL));
    assert_false(queue_read_others(entry, &tickets, &err));
    assert_contains(err.text, "tickets were removed");
    assert_true(queue_read(&tickets, NULL));
    assert_int_equal(tickets.count, 1);
}

TEST(a_priority_never_passes_another_user) {
    AUTO_SNAPSHOT s = machine(2, (gpu_link){0});
    AUTO_TICKETS tickets = {0};
    add_ticket(&tickets, &s, 1, 1);
    add_ticket(&tickets, &s, 2, 1);
    add_ticket(&tickets, &s, 1, 1)->priority = INT64_MAX;
    assert_gets(&s, &tickets, 1, "0");
    assert_gets(&s, &tickets, 2, "1");
    assert_gets(&s, &tickets, 0, "");
}

TEST(claims_made_at_once_stand_only_if_they_fit) {
    AUTO_SNAPSHOT s = machine(1, (gpu_link){0});
    AUTO_TICKETS tickets = {0};
    grant_world world = {.snapshot = &s, .tickets = &tickets};
    for (int i = 0; i < 2; i++)
        strvec_add(&add_ticket(&tickets, &s, 1, 1)->held, s.devices[0].uuid);
    assert_false(grant_claim_stands(&world, &tickets.items[0]));
    tickets.items[0].slice = tickets.items[1].slice = 7LL << 30;
    assert_true(grant_claim_stands(&world, &tickets.items[0]));
    tickets.items[0].slice = tickets.items[1].slice = 8LL << 30;
    assert_false(grant_claim_stands(&world, &tickets.items[0]));
}

TEST(a_ticket_of_the_first_format_still_reads) {
    const char *stored =
        "{\"version\":1,\"run\":\"lm-1\",\"pid\":7,\"arrived\":1.5,\"priority\":-2,\"counts\":[2,1]"
        ","
        "\"allowed\":[\"a\",\"b\"],\"ordered\":true,\"needs_peers\":true,\"slice\":5,"
        "\"held\":[\"b\"],\"yields\":true,\"yielded\":true,\"host_memory\":9}\n";
    AUTO(ticket_free) ticket t = {0};
    AUTO_BUFFER again = {0};
    assert_false(ticket_parse(stored, strlen(stored) - 1, &t));
    assert_true(ticket_parse(stored, strlen(stored), &t));
    ticket_format(&t, &again);
    assert_string_equal(again.data, stored);
}

TEST(headroom_heeds_control_groups) {
    assert_false(headroom_bytes("host").known);
    put("host/proc/meminfo", "MemFree:  10 kB\nInactive(file):  5 kB\n");
    assert_int_equal(headroom_bytes("host").value, 15 * 1024);
    put("host/proc/meminfo", "MemFree:  10 kB\nMemAvailable:   100 kB\n");
    put("host/proc/self/cgroup", "3:cpu:/x\n0::/job/step\n");
    put("host/sys/fs/cgroup/job/step/memory.max", "max\n");
    assert_int_equal(headroom_bytes("host").value, 100 * 1024);
    put("host/sys/fs/cgroup/job/memory.max", "9000\n");
    put("host/sys/fs/cgroup/job/memory.current", "8000\n");
    put("host/sys/fs/cgroup/job/memory.stat", "active_file 1\ninactive_file 500\n");
    assert_int_equal(headroom_bytes("host").value, 1500);
    put("host/proc/self/cgroup", "4:memory:/\n");
    put("host/sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    assert_int_equal(headroom_bytes("host").value, 700);
}

TEST(managed_memory_shows_in_the_map) {
    gpu_mappings one = gpu_mappings_parse("204a00000-204c00000 rw-s 0 00:05 1  /dev/nvidia-uvm\n");
    gpu_mappings two =
        gpu_mappings_parse("204a00000-204c00000 rw-s 0 00:05 1  /dev/nvidia-uvm\n"
                           "7f0c000000-7f0c200000 rw-s 0 00:05 1  /dev/nvidia-uvm\n");
    assert_true(one.uses_gpu);
    assert_false(gpu_mappings_show_managed_memory(one, 1));
    assert_true(gpu_mappings_show_managed_memory(two, 1));
    assert_false(gpu_mappings_show_managed_memory(two, 2));
    assert_false(gpu_mappings_parse("1000-2000 r-xp 0 08:01 2  /usr/lib/libcuda.so.1\n").uses_gpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_read_as_cuda_reads_them),
        cmocka_unit_test(torque_file_is_filtered_by_host),
        cmocka_unit_test(a_large_machine_is_searched_greedily),
        cmocka_unit_test(pasted_tables_are_read),
        cmocka_unit_test(a_numa_node_is_not_taken_for_a_blank_list_of_cpus),
        cmocka_unit_test(peer_access_comes_from_the_table_for_reads_wherever_it_stands),
        cmocka_unit_test(damaged_tables_are_refused),
        cmocka_unit_test(sysfs_narrows_the_cause_down),
        cmocka_unit_test(waiters_leave_what_those_ahead_need),
        cmocka_unit_test(an_urgent_run_that_starts_first_does_not_cost_a_colleague_the_turn),
        cmocka_unit_test(a_waiter_far_back_follows_one_that_it_cannot_pass),
        cmocka_unit_test(a_queue_that_was_cleaned_out_does_not_pass_for_an_empty_one),
        cmocka_unit_test(a_priority_never_passes_another_user),
        cmocka_unit_test(claims_made_at_once_stand_only_if_they_fit),
        cmocka_unit_test(a_ticket_of_the_first_format_still_reads),
        cmocka_unit_test(headroom_heeds_control_groups),
        cmocka_unit_test(managed_memory_shows_in_the_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
