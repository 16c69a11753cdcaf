// Random programs against a plain model. Every rank makes up the whole program from the seed, models all of
// it, and carries out its own part. TEST_SEEDS=FIRST-LAST chooses other seeds.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <tuple>

#include "process_status.hpp"
#include "random_types.hpp"
#include "support.hpp"

namespace {

using bytes = std::vector<std::uint8_t>;

enum class verb { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };
enum class epoch_kind { fence, post_start, lock, lock_all };

struct typed {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    int count = 1;
    bool is_derived = false;
    std::vector<std::ptrdiff_t> map;  // Empty for contiguous elements.

    std::size_t offset_of(std::size_t byte) const {
        return map.empty() ? byte : static_cast<std::size_t>(map[byte]);
    }
    std::size_t span(std::size_t size) const {
        return map.empty() ? size : static_cast<std::size_t>(*std::max_element(map.begin(), map.end())) + 1;
    }
};

struct step {
    verb what;
    MPI_Op op;
    int origin;
    int target;
    std::size_t offset;
    std::size_t width;  // Of an element.
    std::size_t size;
    typed there, from, into;
    bytes source, result, expected;
    std::uint64_t compare = 0;
    bool with_request = false;

    bool writes() const { return what != verb::get && op != MPI_NO_OP; }
    bool fetches() const { return what != verb::put && what != verb::accumulate; }
};

std::uint64_t reduce(MPI_Op op, std::uint64_t old, std::uint64_t operand) {
    if (op == MPI_SUM) return old + operand;
    if (op == MPI_PROD) return old * operand;
    if (op == MPI_MAX) return std::max(old, operand);
    if (op == MPI_BXOR) return old ^ operand;
    return operand;
}

class random_program {
public:
    explicit random_program(std::uint64_t seed)
        : roll_{seed},
          is_large_{roll_.below(8) == 0},
          slots_{is_large_ ? 2U : 6U},
          slot_bytes_{is_large_ ? 1'200'000U : 24'000U},
          window_{static_cast<flavor>(roll_.below(flavor_count)), slots_ * slot_bytes_},
          model_(static_cast<std::size_t>(world_size()), bytes(slots_ * slot_bytes_)) {}

    void run_epoch() {
        steps_.clear();
        // A few targets are enough, and keep the model of a large job small.
        for (int first = roll_.below(world_size()), index = 0; index < std::min(world_size(), 3); ++index) {
            for (std::size_t slot = 0; slot < slots_; ++slot) plan_slot((first + index) % world_size(), slot);
        }
        carry_out(static_cast<epoch_kind>(roll_.below(4)));
        for (const step& each : steps_) {
            if (each.origin == world_rank()) {
                ASSERT_TRUE(each.result == each.expected) << "verb " << static_cast<int>(each.what);
            }
        }
        window_.locally([&] {
            const bytes& own = model_[static_cast<std::size_t>(world_rank())];
            ASSERT_EQ(std::memcmp(window_.memory().data(), own.data(), own.size()), 0);
        });
    }

private:
    // Within an epoch, the operations on a slot have one outcome whatever their timing.
    void plan_slot(int target, std::size_t slot) {
        const std::array<MPI_Op, 6> ops{MPI_SUM, MPI_PROD, MPI_MAX, MPI_BXOR, MPI_REPLACE, MPI_NO_OP};
        const std::size_t width = std::size_t{1} << roll_.below(4);
        const int sole_origin = roll_.below(world_size());
        const MPI_Op commuting = ops[static_cast<std::size_t>(roll_.below(4))];
        const int use = roll_.below(4);
        for (int left = use == 0 ? 1 : roll_.between(1, is_large_ ? 3 : 6); left > 0; --left) {
            step next{verb::put, MPI_REPLACE, roll_.below(world_size()), target, slot * slot_bytes_, width};
            if (use == 1) next.what = verb::get;
            if (use == 2) next.what = verb::accumulate, next.op = commuting;
            if (use == 3) {  // One origin's accumulates take effect in order.
                next.origin = sole_origin;
                next.what = static_cast<verb>(roll_.between(2, 5));
                next.op = ops[static_cast<std::size_t>(roll_.below(next.what == verb::accumulate ? 5 : 6))];
                if (next.what == verb::compare_and_swap) next.op = MPI_REPLACE;
            }
            next.with_request = roll_.coin();
            choose_layouts(next);
            apply_to_model(next);
            steps_.push_back(std::move(next));
        }
    }

    static typed derived(MPI_Datatype type, int count) {
        return {type, count, true, typemap_of(type, count)};
    }

    void choose_layouts(step& next) {
        const std::array<MPI_Datatype, 4> bases{MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
        MPI_Datatype base = bases[static_cast<std::size_t>(std::countr_zero(next.width))];
        const int room = static_cast<int>(slot_bytes_ / next.width);
        const bool is_single = next.what >= verb::fetch_and_op || roll_.below(5) == 0;
        next.there = {base, is_single ? 1 : roll_.between(1, roll_.coin() ? room : 40)};
        next.size = static_cast<std::size_t>(next.there.count) * next.width;
        if (!is_single && roll_.below(is_large_ ? 4 : 2) == 0) {
            MPI_Datatype type = random_type(roll_, base, 2);
            MPI_Aint low = 0;
            MPI_Aint extent = 0;
            MPI_Type_get_extent(type, &low, &extent);
            const int fitting = std::max(static_cast<int>(24'000 / extent), 1);
            const typed candidate = derived(type, roll_.between(1, roll_.below(3) == 0 ? fitting : 3));
            if (candidate.span(0) <= slot_bytes_) {
                next.there = candidate;
                next.size = candidate.map.size();
            } else {
                MPI_Type_free(&type);
            }
        }
        const int elements = static_cast<int>(next.size / next.width);
        const auto spare = static_cast<int>((slot_bytes_ - next.there.span(next.size)) / next.width);
        next.offset += static_cast<std::size_t>(roll_.between(0, roll_.coin() ? spare : std::min(spare, 2))) *
                       next.width;
        for (typed* local : {&next.from, &next.into}) {
            const bool is_plain = is_single || elements > 30'000 || roll_.coin();
            *local =
                is_plain ? typed{base, elements} : derived(random_type_of_size(roll_, base, elements), 1);
        }
    }

    void apply_to_model(step& next) {
        next.source.resize(next.from.span(next.size));
        for (std::uint64_t noise = roll_.bits(); std::uint8_t & byte : next.source) {
            byte = static_cast<std::uint8_t>((noise = noise * 6364136223846793005U + 1) >> 56);
        }
        next.expected = next.result = bytes(next.into.span(next.size), 0x5a);
        std::uint8_t* memory = model_[static_cast<std::size_t>(next.target)].data() + next.offset;
        for (std::size_t byte = 0; byte < next.size; byte += next.width) {
            std::uint64_t old = 0;
            std::uint64_t operand = 0;
            std::memcpy(&old, memory + next.there.offset_of(byte), next.width);
            std::memcpy(&operand, &next.source[next.from.offset_of(byte)], next.width);
            if (next.fetches()) std::memcpy(&next.expected[next.into.offset_of(byte)], &old, next.width);
            if (next.what == verb::compare_and_swap) {
                next.compare = old ^ static_cast<unsigned>(roll_.below(2));
            }
            if (!next.writes() || (next.what == verb::compare_and_swap && next.compare != old)) continue;
            const std::uint64_t fresh = reduce(next.op, old, operand);
            std::memcpy(memory + next.there.offset_of(byte), &fresh, next.width);
        }
    }

    void issue(step& next, MPI_Request* request) const {
        const auto& [from, into, there] = std::tie(next.from, next.into, next.there);
        const MPI_Aint at = window_.at(next.target, next.offset);
        const auto call = [&](auto plain, auto with_request, auto... arguments) {
            return request == nullptr ? plain(arguments..., window_)
                                      : with_request(arguments..., window_, request);
        };
        void* source = next.source.data();
        void* result = next.result.data();
        switch (next.what) {
            case verb::put:
                call(MPI_Put, MPI_Rput, source, from.count, from.type, next.target, at, there.count,
                     there.type);
                break;
            case verb::get:
                call(MPI_Get, MPI_Rget, result, into.count, into.type, next.target, at, there.count,
                     there.type);
                break;
            case verb::accumulate:
                call(MPI_Accumulate, MPI_Raccumulate, source, from.count, from.type, next.target, at,
                     there.count, there.type, next.op);
                break;
            case verb::get_accumulate:
                call(MPI_Get_accumulate, MPI_Rget_accumulate, source, from.count, from.type, result,
                     into.count, into.type, next.target, at, there.count, there.type, next.op);
                break;
            case verb::fetch_and_op:
                MPI_Fetch_and_op(source, result, there.type, next.target, at, next.op, window_);
                break;
            case verb::compare_and_swap:
                MPI_Compare_and_swap(source, &next.compare, result, there.type, next.target, at, window_);
        }
    }

    // Issues this rank's steps to one target, or to all, and frees their types while they are in flight.
    void issue_all(bool is_passive, std::optional<int> target = std::nullopt) {
        std::vector<MPI_Request> requests;
        std::vector<const step*> awaited;
        for (step& each : steps_) {
            if (target && each.target != *target) continue;
            if (each.origin == world_rank()) {
                const bool with_request = is_passive && each.with_request && each.what < verb::fetch_and_op;
                issue(each, with_request ? &requests.emplace_back() : nullptr);
                if (with_request) awaited.push_back(&each);
            }
            for (typed* used : {&each.there, &each.from, &each.into}) {
                if (used->is_derived) MPI_Type_free(&used->type);
            }
        }
        MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
        for (const step* each : awaited) ASSERT_TRUE(each->result == each->expected) << "after the wait";
    }

    void carry_out(epoch_kind kind) {
        const bool coin = roll_.coin();
        if (kind == epoch_kind::fence) {
            MPI_Win_fence(coin ? MPI_MODE_NOPRECEDE : 0, window_);
            issue_all(false);
            MPI_Win_fence(coin ? MPI_MODE_NOSUCCEED : 0, window_);
        } else if (kind == epoch_kind::post_start) {
            MPI_Group everyone = MPI_GROUP_NULL;
            MPI_Win_get_group(window_, &everyone);
            MPI_Win_post(everyone, 0, window_);
            MPI_Win_start(everyone, 0, window_);
            issue_all(false);
            MPI_Win_complete(window_);
            for (int done = 0; coin && done == 0;) MPI_Win_test(window_, &done);
            if (!coin) MPI_Win_wait(window_);
            MPI_Group_free(&everyone);
        } else if (kind == epoch_kind::lock) {
            for (int target = 0; target < world_size(); ++target) {
                MPI_Win_lock(coin ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window_);
                issue_all(true, target);
                MPI_Win_unlock(target, window_);
            }
        } else {
            const lock_all_epoch epoch{window_};
            issue_all(true);
            (coin ? MPI_Win_flush_local_all : MPI_Win_flush_all)(window_);
            for (const step& each : steps_) {
                ASSERT_TRUE(each.origin != world_rank() || each.result == each.expected) << "after the flush";
            }
        }
    }

    dice roll_;
    bool is_large_;
    std::size_t slots_;
    std::size_t slot_bytes_;
    test_window window_;
    std::vector<bytes> model_;
    std::deque<step> steps_;
};

void run_program(std::uint64_t seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    random_program program{seed};
    for (int epoch = 0; epoch < 4; ++epoch) program.run_epoch();
}

TEST(Property, RandomProgramsMatchTheModel) {
    std::uint64_t first = 1;
    std::uint64_t last = world_size() == 2 ? 120 : 120 / static_cast<std::uint64_t>(world_size());
    if (const char* chosen = std::getenv("TEST_SEEDS")) {
        char* rest = nullptr;
        first = std::strtoull(chosen, &rest, 10);
        last = *rest == '-' ? std::strtoull(rest + 1, nullptr, 10) : first;
    }
    for (std::uint64_t seed = first; seed <= last; ++seed) run_program(seed);
}

// For `make soak`. The first quarter warms up, and the last must need no more than the second.
TEST(Soak, DISABLED_MemoryAndDescriptorsStayFlat) {
    const char* chosen = std::getenv("TEST_SECONDS");
    const double seconds = chosen != nullptr ? std::strtod(chosen, nullptr) : 1200;
    const double start = MPI_Wtime();
    std::array<long, 4> most_kib{};
    std::array<long, 4> most_descriptors{};
    std::uint64_t seed = 0;
    for (int quarter = 0; quarter < 4;) {
        run_program(++seed);
        const auto at = static_cast<std::size_t>(quarter);
        most_kib[at] = std::max(most_kib[at], resident_kib("RssAnon") + resident_kib("RssShmem"));
        most_descriptors[at] = std::max(most_descriptors[at], open_descriptors());
        quarter = static_cast<int>(4 * (MPI_Wtime() - start) / seconds);
        MPI_Bcast(&quarter, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    std::printf("After %s programs, by quarters, rank %d had at most %s KB and %s descriptors.\n",
                std::to_string(seed).c_str(), world_rank(), testing::PrintToString(most_kib).c_str(),
                testing::PrintToString(most_descriptors).c_str());
    barrier();
    EXPECT_LE(most_kib[3], most_kib[1] + most_kib[1] / 10);
    EXPECT_LE(most_descriptors[3], most_descriptors[1]);
}

}  // namespace
