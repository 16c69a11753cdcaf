#include <farside/group.hpp>

#include "engine/support.hpp"
#include "native/handles.hpp"
#include "native/opened_region.hpp"
#include "native/registration.hpp"
#include "native/rendezvous.hpp"

namespace farside {
namespace {

using milestone = carrier::milestone;

class callers_collectives final : public collectives {
public:
    explicit callers_collectives(const bootstrap& given) : given_{given} {}
    int rank() const override { return to_int(given_.own); }
    int size() const override { return given_.size; }

private:
    void all_gather(const void* mine, void* all, std::size_t bytes_each) override {
        const mutable_bytes gathered{all, bytes_each * static_cast<std::size_t>(size())};
        given_.all_gather({mine, bytes_each}, gathered);
        if (std::memcmp(&gathered[bytes_each * static_cast<std::size_t>(rank())], mine, bytes_each) != 0) {
            fail(errc::argument,
                 "all_gather has not put rank {}'s bytes in their place. Check it, and the rank.", rank());
        }
    }

    const bootstrap& given_;
};

void check_place(rank own, int size) {
    if (size < 1) fail(errc::size, "the group's size is {}. It must be at least 1.", size);
    if (to_int(own) < 0 || to_int(own) >= size) {
        fail(errc::rank, "this process is to be rank {}. Use a rank from 0 to {}.", to_int(own), size - 1);
    }
    static std::once_flag once;
    std::call_once(once, [&] {
        for (const std::string& complaint :
             own == rank{0} ? settings::complaints() : std::vector<std::string>{}) {
            announce(complaint);
        }
    });
}

}  // namespace

group::group(const bootstrap& members) {
    check_place(members.own, members.size);
    if (!members.all_gather) fail(errc::argument, "the bootstrap has no all_gather. Give it one.");
    callers_collectives together{members};
    own_ = std::make_shared<native::membership>(together, members.while_waiting);
}

group::group(const rendezvous& meeting) {
    check_place(meeting.own, meeting.size);
    native::star together{meeting};
    own_ = std::make_shared<native::membership>(together, nullptr);
}

const std::shared_ptr<native::membership>& group::own() const { return native::checked(own_, "group"); }

rank group::own_rank() const { return rank{own()->members().rank()}; }

int group::size() const { return own()->members().size(); }

peer_support group::query(rank member, memory_kind memory) const {
    const bool is_neighbour = own()->channel_to(member).neighbour() != nullptr;
    return support_of(
        is_neighbour ? shm::endpoint::declared : runtime::get().beyond_host().transport().declared(),
        member == own_rank() ? memory_kind::allocated : memory);
}

region group::allocate(std::size_t bytes, const region_options& options) const {
    region made;
    made.own_ = std::make_unique<native::registration>(own(), std::nullopt, bytes, options);
    return made;
}

region group::register_memory(mutable_bytes memory, const region_options& options) const {
    region made;
    made.own_ = std::make_unique<native::registration>(own(), memory.data(), memory.size(), options);
    return made;
}

remote_region group::open(const region_key& key) const {
    remote_region opened;
    opened.opened_ = std::make_shared<native::opened_region>(own(), key);
    return opened;
}

bool group::flush_local(rank member, deadline limit) const {
    return own()->flush(&own()->channel_to(member), milestone::source_is_free, limit);
}

bool group::flush_local(deadline limit) const {
    return own()->flush(nullptr, milestone::source_is_free, limit);
}

bool group::flush(rank member, deadline limit) const {
    return own()->flush(&own()->channel_to(member), milestone::answered, limit);
}

bool group::flush(deadline limit) const { return own()->flush(nullptr, milestone::answered, limit); }

std::optional<request> group::send(rank member, const_bytes message, deadline limit) const {
    native::channel& way = own()->channel_to(member);
    native::check_message(message);
    return own()->with_credit(way, inbox::cost_of_message(message.size()), limit, [&] {
        const carrier::ticket sent =
            way.send({packed_event::kind::message, own()->members().rank(), message});
        return request_access::make({&way.home(), sent}, false, &way.home(), way.mailbox());
    });
}

std::optional<event> group::receive(deadline limit) const {
    std::optional<event> next;
    own()->await_members(nullptr, limit, [&] { return (next = own_->events().take()).has_value(); });
    return next;
}

std::optional<std::size_t> group::wait_any(std::span<const threshold> awaited, deadline limit) const {
    if (awaited.empty()) fail(errc::argument, "there is nothing to wait for. Give at least one threshold.");
    for (const auto& [where, which, at_least] : awaited) where.own().tally_at(which);
    std::optional<std::size_t> reached;
    own()->await_members(nullptr, limit, [&] {
        for (std::size_t index = 0; index < awaited.size() && !reached; ++index) {
            const auto& [where, which, at_least] = awaited[index];
            if (where.own().tally_at(which).read() >= at_least) reached = index;
        }
        return reached.has_value();
    });
    return reached;
}

bool group::await(bool (*done)(void*), void* test, deadline limit) const {
    return own()->await_members(nullptr, limit, [&] { return done(test); });
}

bool group::barrier(deadline limit) const {
    try {
        if (!flush(limit)) return false;
    } catch (const error& failure) {
        if (failure.code() == errc::network) own()->collective().abandon(failure, limit);
        throw;
    }
    return all_gather({}, {}, limit);
}

bool group::all_gather(const_bytes mine, mutable_bytes all, deadline limit) const {
    // Both pair with the fences of execute(), for the caller's loads and stores in its own regions.
    fence(std::memory_order_release);
    const bool is_done = own()->collective().run(mine, all, limit);
    fence(std::memory_order_acquire);
    return is_done;
}

}  // namespace farside
