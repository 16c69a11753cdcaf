#include "support.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

namespace {

std::vector<std::size_t> host_of_rank;

void learn_hosts() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    const std::size_t own = std::hash<std::string_view>{}(name.data());
    host_of_rank.resize(static_cast<std::size_t>(world_size()));
    MPI_Allgather(&own, sizeof own, MPI_BYTE, host_of_rank.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
}

std::string_view setting(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool network_is_forced() {
    if (is_hostile()) return setting("FARSIDE_HOSTILE").find("between_hosts") == std::string_view::npos;
    return !setting("FARSIDE_TRANSPORTS").empty() && !setting("FARSIDE_TRANSPORTS").starts_with("shm");
}

std::string transports_due(MPI_Win win) {
    MPI_Group members = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    int size = 0;
    int* kind = nullptr;
    int found = 0;
    MPI_Win_get_group(win, &members);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(members, &size);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &kind, &found);
    std::set<std::size_t> hosts;
    for (int rank = 0, in_world = 0; rank < size; ++rank) {
        MPI_Group_translate_ranks(members, 1, &rank, world, &in_world);
        hosts.insert(host_of_rank[static_cast<std::size_t>(in_world)]);
    }
    MPI_Group_free(&members);
    MPI_Group_free(&world);
    std::string network = network_due();
    if (network_is_forced()) return *kind == MPI_WIN_FLAVOR_SHARED && size > 1 ? "shm" : network;
    return hosts.size() == 1 ? "shm" : static_cast<int>(hosts.size()) == size ? network : "shm," + network;
}

bool is_dynamic(flavor kind) { return kind == flavor::dynamic || kind == flavor::dynamic_on_mpi_memory; }
bool uses_mpi_memory(flavor kind) {
    return kind == flavor::created_on_mpi_memory || kind == flavor::dynamic_on_mpi_memory;
}

std::string name_of(const testing::TestParamInfo<flavor>& info) {
    constexpr std::array names{"Allocated",          "Shared",  "Created",
                               "CreatedOnMpiMemory", "Dynamic", "DynamicOnMpiMemory"};
    return names.at(info.index);
}

// A rank that went on after a failure would leave the others waiting.
class abort_on_failure : public testing::EmptyTestEventListener {
    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (!result.failed()) return;
        std::fprintf(stderr, "Rank %d, %s:%d: %s\n", world_rank(), result.file_name(), result.line_number(),
                     result.message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    void OnTestEnd(const testing::TestInfo& /*test*/) override { barrier(); }
};

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, EveryFlavor,
                         testing::Values(flavor::allocated, flavor::shared, flavor::created,
                                         flavor::created_on_mpi_memory, flavor::dynamic,
                                         flavor::dynamic_on_mpi_memory),
                         name_of);

int world_rank() {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int world_size() {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

bool threads_are_allowed() {
    int level = 0;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

bool is_hostile() { return !setting("FARSIDE_HOSTILE").empty(); }

bool world_spans_hosts() { return std::set(host_of_rank.begin(), host_of_rank.end()).size() > 1; }

bool is_remote(int rank) {
    const auto host_of = [](int each) { return host_of_rank[static_cast<std::size_t>(each)]; };
    return rank != world_rank() && (network_is_forced() || host_of(rank) != host_of(world_rank()));
}

std::string network_due() {
    if (is_hostile()) return "hostile";
    const std::string_view named = setting("FARSIDE_TRANSPORTS");
    if (!named.empty() && named != "shm") return std::string{named.substr(named.rfind(',') + 1)};
    std::error_code no_devices;
    return std::filesystem::is_empty("/sys/class/infiniband", no_devices) || no_devices ? "tcp" : "verbs";
}

void end_job() {
    std::puts("The fault was reported.");
    std::fflush(stdout);
    usleep(100'000);  // Launchers drop what they have not yet passed on.
    MPI_Abort(MPI_COMM_WORLD, 3);
    std::abort();
}

int class_of(int code) {
    int error_class = 0;
    MPI_Error_class(code, &error_class);
    return error_class;
}

std::string message_of(int code) {
    std::array<char, MPI_MAX_ERROR_STRING> message{};
    int length = 0;
    MPI_Error_string(code, message.data(), &length);
    return {message.data(), static_cast<std::size_t>(length)};
}

std::optional<std::string> info_of(MPI_Win win, const char* key) {
    MPI_Info info = MPI_INFO_NULL;
    std::array<char, 256> value{};
    int found = 0;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, value.size() - 1, value.data(), &found);
    MPI_Info_free(&info);
    return found != 0 ? std::optional<std::string>{value.data()} : std::nullopt;
}

void expect_served(MPI_Win win) { EXPECT_EQ(info_of(win, "farside_transports"), transports_due(win)); }

void* find_call(const char* name) { return dlsym(RTLD_DEFAULT, name); }

bool host_has(const char* name) {
    Dl_info host{};
    dladdr(find_call("PMPI_Init"), &host);
    return dlsym(dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name) != nullptr;
}

test_window::test_window(flavor kind, std::size_t bytes, MPI_Info info)
    : kind_{kind}, bytes_{bytes}, bases_(static_cast<std::size_t>(world_size())) {
    const auto size = static_cast<MPI_Aint>(bytes);
    if (kind == flavor::allocated || (kind == flavor::shared && world_spans_hosts())) {
        MPI_Win_allocate(size, 1, info, MPI_COMM_WORLD, &base_, &handle_);
    } else if (kind == flavor::shared) {
        MPI_Win_allocate_shared(size, 1, info, MPI_COMM_WORLD, &base_, &handle_);
    } else if (uses_mpi_memory(kind)) {
        MPI_Alloc_mem(size, MPI_INFO_NULL, &base_);
    } else {
        base_ = std::calloc(bytes, 1);
    }
    if (is_dynamic(kind)) {
        MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &handle_);
        MPI_Win_attach(handle_, base_, size);
        MPI_Aint own = 0;
        MPI_Get_address(base_, &own);
        MPI_Allgather(&own, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, MPI_COMM_WORLD);
    } else if (handle_ == MPI_WIN_NULL) {
        MPI_Win_create(base_, size, 1, info, MPI_COMM_WORLD, &handle_);
    }
    expect_served(handle_);
}

test_window::~test_window() {
    EXPECT_EQ(MPI_Win_free(&handle_), MPI_SUCCESS);
    if (uses_mpi_memory(kind_)) MPI_Free_mem(base_);
    if (kind_ == flavor::created || kind_ == flavor::dynamic) std::free(base_);
}

MPI_Group group_of(const std::vector<int>& ranks) {
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group chosen = MPI_GROUP_NULL;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, static_cast<int>(ranks.size()), ranks.data(), &chosen);
    MPI_Group_free(&world);
    return chosen;
}

bool host_packs_darrays_wrongly() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
    int length = 0;
    MPI_Get_library_version(version.data(), &length);
    return std::string_view{version.data()}.starts_with("Intel");
}

std::vector<std::ptrdiff_t> typemap_of(MPI_Datatype type, int count) {
    MPI_Datatype whole = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(count, type, &whole);
    MPI_Type_commit(&whole);
    int size = 0;
    MPI_Aint low = 0;
    MPI_Aint span = 0;
    MPI_Type_size(whole, &size);
    MPI_Type_get_true_extent(whole, &low, &span);
    std::vector<std::ptrdiff_t> offsets(static_cast<std::size_t>(size), low);
    std::vector<std::uint8_t> digits(size > 0 ? static_cast<std::size_t>(span) : 0);
    std::vector<std::uint8_t> packed(offsets.size());
    // Each byte holds one digit of its own position, and the packed bytes then tell where they came from.
    for (unsigned shift = 0; digits.size() >> shift != 0; shift += 8) {
        for (std::size_t at = 0; at < digits.size(); ++at) {
            digits[at] = static_cast<std::uint8_t>(at >> shift);
        }
        int position = 0;
        MPI_Pack(digits.data() - low, 1, whole, packed.data(), size, &position, MPI_COMM_SELF);
        for (std::size_t at = 0; at < packed.size(); ++at) offsets[at] += std::ptrdiff_t{packed[at]} << shift;
    }
    MPI_Type_free(&whole);
    return offsets;
}

void await_with_a_message_pending(const std::function<void()>& answer, const std::function<void()>& await) {
    constexpr int count = 1 << 20;
    std::vector<int> message(2 * std::size_t{count}, world_rank());
    MPI_Datatype gappy = MPI_DATATYPE_NULL;  // So that the receiver cannot fetch it alone.
    MPI_Type_vector(count, 1, 2, MPI_INT, &gappy);
    MPI_Type_commit(&gappy);
    if (world_rank() == 0) {
        MPI_Recv(message.data(), 1, gappy, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_EQ(message[message.size() - 2], 1);
        answer();
    } else if (world_rank() == 1) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Isend(message.data(), 1, gappy, 0, 0, MPI_COMM_WORLD, &request);
        await();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&gappy);
}

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const bool threads = argc > 1 && std::strcmp(argv[1], "--threads") == 0;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &provided);
    if (threads && provided != MPI_THREAD_MULTIPLE) MPI_Abort(MPI_COMM_WORLD, 1);
    learn_hosts();
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    if (world_rank() != 0) delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new abort_on_failure);
    const int status = RUN_ALL_TESTS();
    MPI_Finalize();
    return testing::UnitTest::GetInstance()->test_to_run_count() == 0 ? 1 : status;
}
