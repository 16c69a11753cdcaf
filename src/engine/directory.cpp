#include "engine/directory.hpp"

#include <map>

namespace farside {
namespace {

constexpr std::size_t outline_words = sizeof(region_outline) / sizeof(std::uint64_t);
constexpr std::size_t words_per_step = cache_line / sizeof(std::uint64_t);
static_assert(directory::flag_bits + outline_words <= tidings::flag_bits);
static_assert(std::has_unique_object_representations_v<region_outline>);

using packed_outline = std::array<std::uint64_t, outline_words>;

// Of all this process's teams, each known by the words of its board.
struct listed_outlines {
    spin_lock lock;
    std::map<std::pair<const void*, std::uint64_t>, packed_outline> by_team_and_turn;
};

// Returns one word of an outline, plus 1; or zero if the region is gone.
std::uint64_t answer_look_up(word_span board, std::uint64_t selector, std::uint64_t /*operand*/) {
    auto& [lock, all] = immortal<listed_outlines>();
    const std::lock_guard guard{lock};
    const auto found = all.find({board.data(), selector / outline_words});
    return found == all.end() ? 0 : found->second[selector % outline_words] + 1;
}

struct board_address {
    shm::place at = shm::place::nowhere;
    region_id key{};
};

}  // namespace

directory::directory(collectives& together, const runtime::options& options) : members_{together, options} {
    const std::size_t word_count = most_rounds(members_.size()) * step::phases * 2 * words_per_step;
    board_address own;
    std::optional<error> failure;
    attempt(failure, [&] {
        shm::arena& arena = shm::arena::instance();
        own_board_ = arena.allocate(2 * sizeof(region_card) + word_count * sizeof(std::uint64_t));
        exposure_ = std::make_unique<exposure>(
            exposure::parts{.words = {words_in(own_board_.get()), word_count}, .on_words = answer_look_up});
        own = {arena.locate(own_board_.get(), 1), exposure_->key()};
    });
    const std::vector<board_address> all = together.gather(own);
    const bool all_have_boards = std::ranges::count(all, shm::place::nowhere, &board_address::at) == 0;
    attempt(failure, [&] {
        if (!all_have_boards) return;
        for (const auto& [rank, process] : members_.on_host()) {
            boards_.push_back(process->memory().hold(all[static_cast<std::size_t>(rank)].at));
        }
        keys_.resize(members_.has_network() ? all.size() : 0);
        for (std::size_t rank = 0; rank < keys_.size(); ++rank) keys_[rank] = all[rank].key;
    });
    if (const auto refusal = first_refusal(together, failure)) throw declined{*refusal};
}

// After a loss this rank has stopped listening early, so messages may yet come.
directory::~directory() {
    if (!loss_) return;
    static_cast<void>(exposure_.release());
    static_cast<void>(own_board_.release());
}

std::size_t directory::first_word_of(const step& which) const {
    return ((which.round * step::phases + static_cast<std::size_t>(which.part)) * 2 + number_ % 2) *
           words_per_step;
}

std::byte* directory::board_of(int rank) const {
    const std::span<const neighbour> near = members_.on_host();
    const auto found = std::ranges::lower_bound(near, rank, {}, &neighbour::rank);
    return boards_[static_cast<std::size_t>(found - near.begin())].get();
}

void directory::tell(const step& next, std::span<const std::uint64_t> message, bool on_every_rail) const {
    std::size_t word = first_word_of(next);
    if (members_.neighbour_at(next.rank) != nullptr) {
        std::atomic<std::uint64_t>* theirs = words_in(board_of(next.rank));
        // Pairs with the acquire in team::hear(), whose caller then also sees the cards.
        for (const std::uint64_t value : message) theirs[word++].store(value, std::memory_order_release);
        return;
    }
    remote_peer& far = members_.remote(next.rank);
    const region_id key = keys_[static_cast<std::size_t>(next.rank)];
    if (on_every_rail) return far.signal_on_every_rail(key, word, message);
    far.home_rail(0).signal(key, word, message, requester::then::goes_on);
}

// The rank that is waited for may itself be waiting for a message that never came.
void directory::check_deliveries() const {
    for (const step& each : members_.steps()) {
        if (each.tells && members_.neighbour_at(each.rank) == nullptr) {
            members_.remote(each.rank).check_delivery();
        }
    }
}

// Each step compares two outlines, and the steps join all ranks, so any difference is found by some rank.
unsigned directory::spread(const region_outline& own, unsigned flags, std::optional<error> failure) {
    const auto outline = std::bit_cast<packed_outline>(own);
    const auto tell_with_outline = [&](const step& next, std::uint64_t news, bool has_lost) {
        tell(next, std::array{outline[0], outline[1], outline[2], news}, has_lost);
    };
    const auto hear = [&](const step& next, tidings known) {
        const std::atomic<std::uint64_t>* message = words_in(own_board_.get()) + first_word_of(next);
        tidings heard = members_.hear(next, message[outline_words], known, [&] { check_deliveries(); });
        for (std::size_t word = 0; word < outline_words; ++word) {
            if (message[word].load(std::memory_order_relaxed) == outline[word]) continue;
            heard.add(tidings::of(number_, 1U << (flag_bits + word)));
        }
        return heard;
    };
    return take_steps(members_.steps(), members_.rank(), tidings::of(number_, flags), std::move(failure),
                      tell_with_outline, hear);
}

directory::consensus directory::exchange(const region_card& own, unsigned flags,
                                         std::optional<error> failure) try {
    ++number_;
    attempt(loss_, [&] { check_deliveries(); });  // An earlier loss must be in the first message.
    if (!loss_) cards_in(own_board_.get())[number_ % 2] = own;
    const unsigned all = spread(own.outline, flags, loss_ ? loss_ : std::move(failure));
    return {all % (1U << flag_bits), all >> flag_bits};
} catch (const error& cause) {
    if (cause.code() == errc::network) loss_ = cause;
    throw;
}

// The ranks are told apart bit by bit, since an exchange carries only flags.
int directory::lowest_rank_with(bool is_candidate) {
    int lowest = 0;
    for (int bit = 1 << most_rounds(members_.size()) >> 1; bit > 0; bit >>= 1) {
        const bool is_low = is_candidate && (members_.rank() & bit) == 0;
        if (exchange({}, is_low ? 1 : 0, std::nullopt).flags != 0) {
            is_candidate = is_low;
        } else {
            lowest |= bit;
        }
    }
    return lowest;
}

directory::listing directory::list(std::uint64_t turn, const region_outline& own) const {
    const std::pair<const void*, std::uint64_t> name{words_in(own_board_.get()), turn};
    listing made{nullptr, [name](void* /*nothing*/) {
                     auto& [lock, all] = immortal<listed_outlines>();
                     const std::lock_guard guard{lock};
                     all.erase(name);
                 }};
    auto& [lock, all] = immortal<listed_outlines>();
    const std::lock_guard guard{lock};
    all.emplace(name, std::bit_cast<packed_outline>(own));
    return made;
}

region_outline directory::look_up(int rank, std::uint64_t turn, const region_outline& own,
                                  unsigned differing) const {
    auto outline = std::bit_cast<packed_outline>(own);
    for (std::size_t word = 0; word < outline_words; ++word) {
        if ((differing >> word & 1) == 0) continue;
        remote_peer& far = members_.remote(rank);
        far.connect();
        const std::uint64_t answer =
            far.home_rail(turn).call(keys_[static_cast<std::size_t>(rank)], turn * outline_words + word);
        if (answer == 0) fail(errc::network, "rank {} no longer has the window. See its error.", rank);
        outline[word] = answer - 1;
    }
    return std::bit_cast<region_outline>(outline);
}

}  // namespace farside
