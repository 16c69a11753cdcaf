#include "agent/action.hpp"

namespace farside {

namespace {

// Calls apply() with the addresses of each part of `there`, holding the stripe that the part needs.
template <class Apply>
[[gnu::always_inline]] inline void for_each_part(stripe_holder& holder, const local_region& region,
                                                 action what, const piece& there, Apply apply) {
    const auto apply_at = [&](const piece& part) { apply(part.shifted(region.base)); };
    if (what.code == opcode::get) order_get();
    if (what.code == opcode::strong_put) {
        const std::uint64_t last_row = there.row(there.count - 1);
        if (there.count > 1) apply_at({there.start, there.block, there.count - 1, there.stride});
        if (there.block > 1) apply_at({last_row, there.block - 1});
        order_last_byte();
        return apply_at({last_row + there.block - 1, 1});
    }
    if (!what.is_atomic()) return apply_at(there);
    for_each_granule(region.domain, there, what.item.size(), [&](const piece& part) {
        holder.hold(region.domain, part.start);
        apply_at(part);
    });
}

[[gnu::noinline]] std::size_t perform_on_columns(stripe_holder& holder, const local_region& region,
                                                 action what, cursor& there, std::size_t limit,
                                                 const std::byte* source, std::byte* result) {
    constexpr std::size_t stays_in_cache = 8 * kib;
    return there.take_columns(std::min(limit, stays_in_cache), [&](const piece& rows, const piece& among) {
        cursor from{among.shifted(address_of(source))};
        cursor to{among.shifted(address_of(result))};
        perform(holder, region, what, rows, from, to);
    });
}

}  // namespace

[[gnu::noinline]] void perform(stripe_holder& holder, const local_region& region, action what,
                               const row_list& there, const std::byte* source, std::byte* result) {
    const std::uint64_t base = region.base;
    if (what.code == opcode::put) {
        return there.for_each([=](std::uint64_t offset, std::size_t bytes, std::size_t before) {
            copy_short_row(pointer_to(base + offset), source + before, bytes);
        });
    }
    if (what.code == opcode::get) {
        order_get();
        return there.for_each([=](std::uint64_t offset, std::size_t bytes, std::size_t before) {
            copy_short_row(result + before, pointer_to(base + offset), bytes);
        });
    }
    there.for_each([&](std::uint64_t offset, std::size_t bytes, std::size_t before) {
        // One of the two may be null.
        perform(holder, region, what, offset, bytes, pointer_to(address_of(source) + before),
                pointer_to(address_of(result) + before));
    });
}

[[gnu::flatten, gnu::noinline]] void perform(stripe_holder& holder, const local_region& region, action what,
                                             cursor& there, std::size_t bytes, const std::byte* source,
                                             std::byte* result) {
    const auto pass = [&](std::size_t done) {
        source = pointer_to(address_of(source) + done);  // One of the two may be null.
        result = pointer_to(address_of(result) + done);
        bytes -= done;
    };
    if (what.code == opcode::strong_put) {
        perform(holder, region, put_action, there, bytes - 1, source, result);
        return perform(holder, region, what, there.take(1).start, 1, source + bytes - 1, result);
    }
    const bool is_across = there.has_columns();
    if (what.code == opcode::get) order_get();
    while (bytes > 0) {
        std::size_t done = 0;
        if (is_across) {
            done = perform_on_columns(holder, region, what, there, bytes, source, result);
        }
        if (done == 0 && there.is_listed()) {
            const row_list rows =
                there.take_list([&](std::size_t /*rows*/, std::size_t all) { return all <= bytes; });
            perform(holder, region, what, rows, source, result);
            done = rows.bytes();
        }
        pass(done);
        if (done > 0) continue;
        const piece part = there.take(bytes);
        if (what.code == opcode::put) {
            copy_rows(part.shifted(region.base), part.packed_at(address_of(source)));
        } else if (what.code == opcode::get) {
            copy_rows(part.packed_at(address_of(result)), part.shifted(region.base));
        } else {
            perform(holder, region, what, part, source, result);
        }
        pass(part.bytes());
    }
}

[[gnu::noinline]] void gather(std::byte* to, cursor& from, std::size_t bytes) {
    stripe_holder unused;
    perform(unused, {}, get_action, from, bytes, nullptr, to);
}

[[gnu::noinline]] void scatter(cursor& to, const std::byte* from, std::size_t bytes) {
    stripe_holder unused;
    perform(unused, {}, put_action, to, bytes, from, nullptr);
}

[[gnu::flatten]] void perform(stripe_holder& holder, const local_region& region, action what, cursor& there,
                              std::size_t bytes, cursor& source, cursor& result) {
    const auto has_short_rows = [](const cursor& side) { return side.is_listed() || side.has_columns(); };
    if (what.item.has_hole() ||
        !(has_short_rows(there) || has_short_rows(source) || has_short_rows(result))) {
        return there.walk(bytes, [&](const piece& part) {
            perform(holder, region, what.for_part((bytes -= part.bytes()) == 0), part, source, result);
        });
    }
    // Pairing such rows with those of the other side costs more than packing them first.
    alignas(cache_line) std::array<std::byte, 4 * kib> operands;
    alignas(cache_line) std::array<std::byte, 4 * kib> fetched;
    while (bytes > 0) {
        const std::size_t part = std::min(bytes, round_down(operands.size(), what.item.size()));
        bytes -= part;
        if (what.writes()) gather(operands.data(), source, part);
        perform(holder, region, what.for_part(bytes == 0), there, part, operands.data(), fetched.data());
        if (what.fetches()) scatter(result, fetched.data(), part);
    }
}

void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             cursor& source, cursor& result) {
    const kernel copy = kernels.find(reduction::replace, what.item);
    const kernel update = kernels.find(what.op, what.item);
    for_each_part(holder, region, what, there, [&](const piece& part) {
        if (what.fetches()) {
            result.match(part,
                         [&](const piece& from, const piece& to) { combine(copy, to, from, what.item); });
        }
        if (what.writes()) {
            source.match(part,
                         [&](const piece& to, const piece& from) { combine(update, to, from, what.item); });
        }
    });
}

void perform(stripe_holder& holder, const local_region& region, action what, const piece& there,
             const std::byte* source, std::byte* result) {
    std::size_t done = 0;
    for_each_part(holder, region, what, there, [&](const piece& part) {
        if (what.fetches()) {
            combine(kernels.find(reduction::replace, what.item), part.packed_at(address_of(result) + done),
                    part, what.item);
        }
        if (what.writes()) {
            combine(kernels.find(what.op, what.item), part, part.packed_at(address_of(source) + done),
                    what.item);
        }
        done += part.bytes();
    });
}

}  // namespace farside
