#include "agent/action.hpp"

namespace farside {

void perform(stripe_holder& holder, const local_region& region, action what, const piece& there, cursor& source,
             cursor& result) {
    const auto apply = [&](piece part) {
        part.start += region.base;
        if (what.fetches()) {
            const kernel copy = kernels.find(reduction::replace, what.item);
            result.match(part, [&](const piece& from, const piece& to) { combine(copy, to, from, what.item); });
        }
        if (what.writes()) {
            const kernel update = kernels.find(what.op, what.item);
            source.match(part, [&](const piece& to, const piece& from) { combine(update, to, from, what.item); });
        }
    };
    if (what.code == opcode::get) order_get();
    if (!what.is_atomic()) return apply(there);
    for_each_granule(there, what.item.size(), [&](const piece& part) {
        holder.hold(region.domain, part.start);
        apply(part);
    });
}

}  // namespace farside
