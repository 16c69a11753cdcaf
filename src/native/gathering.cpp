#include "native/gathering.hpp"

#include "native/membership.hpp"

namespace farside::native {

bool gathering::send(int to, byte_view blocks, deadline limit) {
    constexpr std::size_t size_bytes = sizeof block_bytes_;
    channel& way = group_.channel_to(rank{to});
    while (sent_ < size_bytes + blocks.size()) {
        if (!way.await_room(limit)) return false;
        std::vector<std::byte> body(sent_ == 0 ? size_bytes : 0);
        if (sent_ == 0) store(body.data(), block_bytes_);
        const byte_view rest = blocks.subspan(sent_ + body.size() - size_bytes);
        const byte_view part = rest.first(std::min(rest.size(), max_message_bytes - body.size()));
        body.insert(body.end(), part.begin(), part.end());
        way.send({packed_event::kind::collective, group_.members().rank(), body});
        sent_ += body.size();
    }
    return true;
}

bool gathering::receive(int from, std::span<std::byte> blocks, deadline limit) {
    const auto fill = [&](std::span<std::byte> into) {
        return into.empty() || group_.await_members(&group_.channel_to(rank{from}), limit, [&] {
            return group_.events().take_from_stream(from, into);
        });
    };
    if (std::size_t theirs = 0; !has_heard_size_) {
        if (!fill(std::as_writable_bytes(std::span{&theirs, 1}))) return false;
        if (theirs != block_bytes_) {
            fail(errc::size,
                 "this rank gathers {} bytes from each, and rank {} gathers {}. Make the same collective "
                 "calls on all.",
                 block_bytes_, from, theirs);
        }
    }
    has_heard_size_ = true;
    return fill(blocks);
}

void gathering::abandon(const error& cause, deadline limit) {
    if (std::exchange(failure_, cause)) return;
    const int size = group_.members().size();
    const int own = group_.members().rank();
    for (int distance = 1; distance < size; distance *= 2) {
        channel& way = group_.channel_to(rank{(own + size - distance) % size});
        std::optional<error> is_gone_too;
        attempt(is_gone_too, [&] {
            if (way.await_room(limit)) way.send({packed_event::kind::end_of_collectives, own, {}});
        });
    }
}

bool gathering::run_rounds(deadline limit) try {
    const int size = group_.members().size();
    const int own = group_.members().rank();
    const auto bytes_of = [&](int blocks) { return static_cast<std::size_t>(blocks) * block_bytes_; };
    while (known_ < size) {
        const int passed = std::min(known_, size - known_);
        if (!send((own + size - known_) % size, byte_view{blocks_}.first(bytes_of(passed)), limit) ||
            !receive((own + known_) % size, std::span{blocks_}.subspan(bytes_of(known_), bytes_of(passed)),
                     limit)) {
            return false;
        }
        known_ += passed;
        sent_ = 0;
        has_heard_size_ = false;
    }
    return true;
} catch (const error& cause) {
    abandon(cause, limit);
    throw;
}

bool gathering::run(byte_view mine, std::span<std::byte> all, deadline limit) {
    const int size = group_.members().size();
    const int own = group_.members().rank();
    const auto bytes_of = [&](int blocks) { return static_cast<std::size_t>(blocks) * mine.size(); };
    if (all.size() != bytes_of(size)) {
        fail(errc::buffer, "{} ranks gather {} bytes each, and the result has {}. Make it fit.", size,
             mine.size(), all.size());
    }
    if (failure_) throw error{*failure_};
    if (known_ == 0) {
        blocks_.assign(mine.begin(), mine.end());
        blocks_.resize(all.size());
        block_bytes_ = mine.size();
        known_ = 1;
    } else if (mine.size() != block_bytes_) {
        fail(errc::size, "a deadline has ended a collective call of {} bytes. Repeat that one first.",
             block_bytes_);
    }
    if (!run_rounds(limit)) return false;
    std::rotate_copy(blocks_.begin(), blocks_.end() - static_cast<std::ptrdiff_t>(bytes_of(own)),
                     blocks_.end(), all.begin());
    known_ = 0;
    blocks_ = std::vector<std::byte>{};
    return true;
}

}  // namespace farside::native
