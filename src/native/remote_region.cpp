#include <farside/remote_region.hpp>

#include "native/handles.hpp"
#include "native/opened_region.hpp"

namespace farside {
namespace {

using native::opened_region;

[[gnu::always_inline]] inline request request_for(const opened_region& on, const pending& left,
                                                  bool fetches) {
    if (left.via == nullptr) return {};
    return request_access::make(left, fetches, &on.way().home(), on.fields().name());
}

[[gnu::noinline]] request submit_in_full(opened_region& on, const detail::operation& asked) {
    const native::transfer whole = native::translate(asked, on.put());
    const auto& [what, there, reach, source, result, is_temporary] = whole;
    pending left;
    if (asked.rows != nullptr ||
        !(on.try_directly(what, there.start, reach, pointer_to(source.start), pointer_to(result.start)) ||
          on.try_by_request(what, there.start, reach, pointer_to(source.start), pointer_to(result.start),
                            left))) {
        on.check(whole);
        left = on.start(whole);
    }
    return request_for(on, left, what.fetches());
}

// The common operations have a copy of the short paths each, in which all but the addresses is known.
template <action What>
[[gnu::noinline]] request submit_by_request(opened_region& on, const detail::operation& asked,
                                            std::size_t bytes, const std::byte* source) {
    pending left;
    if (!on.try_by_request(What, static_cast<std::uint64_t>(asked.at), bytes, source, asked.result.data(),
                           left)) {
        return submit_in_full(on, asked);
    }
    return request_for(on, left, What.fetches());
}

template <action What>
[[gnu::always_inline]] inline request submit_as(opened_region& on, const detail::operation& asked,
                                                std::size_t bytes, const std::byte* source) {
    if (on.try_directly(What, static_cast<std::uint64_t>(asked.at), bytes, source, asked.result.data())) {
        return {};
    }
    return submit_by_request<What>(on, asked, bytes, source);
}

[[gnu::noinline]] request submit_atomic(opened_region& on, const detail::operation& asked) {
    using enum detail::verb;
    constexpr element word{scalar::uint64};
    const std::byte* operands = asked.operands.data();
    if (asked.is_one_number && asked.type_bytes == word.size() && asked.type != detail::number_kind::real) {
        if (asked.kind == compare_swap) {
            return submit_as<action{opcode::compare_swap, reduction::replace, word}>(on, asked, word.size(),
                                                                                     operands);
        }
        if (asked.op == atomic_op::sum) {
            return asked.kind == fetch ? submit_as<action{opcode::fetch_accumulate, reduction::sum, word}>(
                                             on, asked, word.size(), operands)
                                       : submit_as<action{opcode::accumulate, reduction::sum, word}>(
                                             on, asked, word.size(), operands);
        }
    }
    return submit_in_full(on, asked);
}

}  // namespace

const std::shared_ptr<opened_region>& remote_region::opened() const {
    return native::checked(opened_, "remote_region");
}

rank remote_region::owner() const { return opened()->fields().owner; }

std::size_t remote_region::size() const { return opened()->fields().size; }

request remote_region::submit(const detail::operation& asked) {
    opened_region& on = *opened();
    if (asked.kind > detail::verb::get) return submit_atomic(on, asked);
    if (asked.rows == nullptr && asked.source.data() != nullptr) {
        return on.put().code == opcode::put
                   ? submit_as<put_action>(on, asked, asked.source.size(), asked.source.data())
                   : submit_as<strong_put_action>(on, asked, asked.source.size(), asked.source.data());
    }
    if (asked.rows == nullptr && asked.result.data() != nullptr) {
        return submit_as<get_action>(on, asked, asked.result.size(), nullptr);
    }
    return submit_in_full(on, asked);
}

request remote_region::notify(counter which) {
    const opened_region& on = *opened();
    on.check(which);
    return request_for(on, on.notify(which), false);
}

request remote_region::put(byte_offset at, const_bytes data, counter which) {
    opened_region& on = *opened();
    on.check(which);
    on.prepare_to_notify(which);
    put(at, data);
    return request_for(on, on.notify(which), false);
}

std::optional<request> remote_region::put(byte_offset at, const_bytes data, immediate value, deadline limit) {
    opened_region& on = *opened();
    on.check(native::translate({.at = at, .source = data}, on.put()));
    return on.group()->with_credit(on.way(), inbox::cost_of_immediate, limit, [&] {
        on.prepare_to_announce();
        put(at, data);
        return request_for(on, on.announce(native::immediate_for(*on.group(), value, data.size())), false);
    });
}

}  // namespace farside
