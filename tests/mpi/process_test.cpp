// What Farside does to the process around it. These run in a job of their own, in this order.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "process_status.hpp"
#include "support.hpp"

namespace {

namespace fs = std::filesystem;

std::optional<fs::path> agent_status() {
    for (const auto& task : fs::directory_iterator{"/proc/self/task"}) {
        if (field_of(task.path() / "status", "Name") == "\tfarside-agent") return task.path() / "status";
    }
    return std::nullopt;
}

void add_to_everyone(const test_window& window) {
    const long one = 1;
    const lock_all_epoch epoch{window};
    for (int rank = 0; rank < world_size(); ++rank) {
        MPI_Accumulate(&one, 1, MPI_LONG, rank, window.at(rank), 1, MPI_LONG, MPI_SUM, window);
    }
}

TEST(Process, NeedsNoThreadForMappedMemoryAndLittleMemoryForAnything) {
    const long before = resident_kib("RssAnon") + resident_kib("RssShmem");
    const test_window mapped{flavor::created_on_mpi_memory, 64};
    add_to_everyone(mapped);
    EXPECT_EQ(agent_status(), std::nullopt);
    const test_window created{flavor::created, 64};
    add_to_everyone(created);
    EXPECT_LT(resident_kib("RssAnon") + resident_kib("RssShmem") - before, 2048);
}

TEST(Process, TheAgentSleepsForGoodAndBlocksSignals) {
    const test_window window{flavor::created, 64};
    add_to_everyone(window);
    barrier();
    while (!agent_status()) std::this_thread::yield();
    const fs::path status = *agent_status();
    for (std::string switches; switches != field_of(status, "voluntary_ctxt_switches");) {
        switches = field_of(status, "voluntary_ctxt_switches");
        std::this_thread::sleep_for(
            std::chrono::milliseconds{300});  // An agent that kept ticking would hang this.
    }
    EXPECT_EQ(field_of(status, "State"), "\tS (sleeping)");
    const auto blocked = std::stoull(field_of(status, "SigBlk"), nullptr, 16);
    for (const int signal : {SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGPROF}) {
        EXPECT_NE(blocked >> (signal - 1) & 1, 0);
    }
}

TEST(Process, LargeBlocksGoBackToTheSystem) {
    const long before = resident_kib("RssShmem");
    for (const auto& [count, size] : {std::pair{1U, 64U << 20}, std::pair{300U, 100'000U}}) {
        std::vector<char*> blocks(count);
        for (char*& block : blocks) {
            MPI_Alloc_mem(size, MPI_INFO_NULL, &block);
            std::fill_n(block, size, 1);
        }
        EXPECT_GT(resident_kib("RssShmem") - before, 25'000);
        for (char* block : blocks) MPI_Free_mem(block);
        EXPECT_LT(resident_kib("RssShmem") - before, 2500);
    }
}

TEST(Process, ChildrenGetNoDescriptorAndDoNoHarm) {
    const test_window allocated{flavor::allocated, 64};
    const test_window created{flavor::created, 64};
    long* block = nullptr;
    MPI_Alloc_mem(64, MPI_INFO_NULL, &block);
    *block = 5;
    add_to_everyone(created);
    const std::string has_arena = "ls -l /proc/$$/fd/ | grep -q farside-";
    EXPECT_EQ(std::system(("ls -l /proc/$PPID/fd/ | grep -q farside- && ! " + has_arena).c_str()), 0);

    const pid_t child = fork();
    if (child == 0) {
        MPI_Free_mem(block);
        execlp("true", "true", nullptr);
        _exit(1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(*block, 5);
    MPI_Free_mem(block);
    for (const test_window* window : {&allocated, &created}) add_to_everyone(*window);
    created.locally([&] { EXPECT_EQ(created.memory<long>()[0], 2 * world_size()); });
    allocated.locally([&] { EXPECT_EQ(allocated.memory<long>()[0], world_size()); });
}

}  // namespace
