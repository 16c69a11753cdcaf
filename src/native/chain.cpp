#include <farside/chain.hpp>

#include "native/chain_plan.hpp"
#include "native/handles.hpp"

namespace farside {

chain::chain(const remote_region& first)
    : plan_{std::make_unique<native::chain_plan>(first.opened()->group(), first.opened()->way())} {
    on(first);
}

chain::chain(const group& members, rank to)
    : plan_{std::make_unique<native::chain_plan>(members.own(), members.own()->channel_to(to))} {}

chain::chain(chain&& other) noexcept = default;
chain& chain::operator=(chain&& other) noexcept = default;
chain::~chain() = default;

native::chain_plan& chain::plan() const { return *native::checked(plan_, "chain"); }

chain& chain::on(const remote_region& next) { return plan().turn_to(next.opened()), *this; }

chain& chain::submit(const detail::operation& asked) { return plan().add(asked), *this; }

chain& chain::notify(counter which) { return plan().add_notification(which), *this; }

chain& chain::put(byte_offset at, const_bytes data, counter which) {
    plan().check(which);
    return put(at, data).notify(which);
}

chain& chain::put(byte_offset at, const_bytes data, immediate value) {
    plan().check_room_for_event(inbox::cost_of_immediate);
    put(at, data);
    return plan().add_immediate(value, data.size()), *this;
}

chain& chain::send(const_bytes message) { return plan().add_message(message), *this; }

std::optional<request> chain::post(deadline limit) { return plan().post(limit); }

}  // namespace farside
