// How operations, signals and calls become commands.
#include "agent/requester.hpp"

namespace farside {

using enum link::sequel;

namespace {

constexpr std::size_t most_copied_bytes = 256 * kib;

constexpr std::size_t directions_of(action what) { return what.writes() && what.fetches() ? 2 : 1; }

bool is_one_piece(cursor from, std::size_t bytes) { return from.take(bytes).block == bytes; }

}  // namespace

requester::ticket requester::issue(action what, region_id region, std::uint64_t offset, std::size_t bytes,
                                   const std::byte* source, std::byte* result) {
    if (bytes <= tiny_copy_limit) return issue_tiny(what, region, offset, bytes, source, result);
    if (burst_bytes_ + command::max_size + 2 * padded(bytes) <= capacity_ && bytes < least_tail_) {
        const std::lock_guard guard{lock_};
        make_room();
        std::byte* operands = stage(what, region, {offset, bytes});
        if (what.writes()) copy_to_cold(operands, source, bytes);
        if (what.fetches()) expect({address_of(result), bytes}, what.item);
        return staged_ticket();
    }
    cursor there{offset, bytes};
    cursor source_bytes{address_of(source), bytes};
    cursor result_bytes{address_of(result), bytes};
    return issue(what, region, there, bytes, source_bytes, result_bytes);
}

requester::ticket requester::issue(action what, region_id region, cursor& there, std::size_t bytes,
                                   cursor& source, cursor& result) {
    const std::lock_guard guard{lock_};
    if (what.code == opcode::strong_put && there.is_irregular() && bytes > 1) {
        append(put_action, region, there, bytes - 1, source, result);  // Lists and columns keep no order.
        bytes = 1;
    }
    append(what, region, there, bytes, source, result);
    return ticket{last_operation()};
}

void requester::append(action what, region_id region, cursor& there, std::size_t bytes, cursor& source,
                       cursor& result, const chained_command* marker) {
    constexpr std::size_t overhead = command::max_size + 7;  // With the padding.
    constexpr std::size_t least_worth_adding = 256;          // Holds the largest element in both directions.
    const std::size_t directions = directions_of(what);
    const bool may_lend = !source.is_temporary() && what.code != opcode::compare_swap;
    // Several requests let the two sides copy at the same time, and large ones cost less for each byte. An
    // adapter needs no copy for a plain transfer, but a registration for each piece.
    const bool is_for_adapter = frees_sources_early_ && !what.is_atomic() && may_lend &&
                                is_one_piece(there, bytes) &&
                                is_one_piece(what.writes() ? source : result, bytes);
    const std::size_t to_copy =
        std::min(std::max(bytes * directions / 4, 4 * burst_bytes_), most_copied_bytes);
    const std::size_t request_goal =
        is_for_adapter ? capacity_ : std::min(capacity_, to_copy + 4 * cache_line);

    const link::sequel at_end = announcement_follows_.get() && !what.fetches() ? leaves : more_requests;
    announcement_follows_.set(false);
    while (bytes > 0) {
        const bool is_full = used() + overhead + least_worth_adding > request_goal;
        if (is_full || (staged_ > 0 && deliveries_of(sent_ + 1).is_full())) {
            send(more_requests);
        }
        if (marker != nullptr && staged_ == 0) stage_whole(*marker);
        if (there.is_irregular() && what.code != opcode::strong_put) {
            const std::size_t room = request_goal - overhead - used();
            std::size_t done =
                there.has_columns() ? append_columns(what, region, there, bytes, source, result, room) : 0;
            if (done == 0 && there.is_listed())
                done = append_list(what, region, there, bytes, source, result, room);
            bytes -= done;
            if (done > 0) continue;
        }
        std::size_t limit = (request_goal - used() - overhead) >> (directions - 1);
        // Large parts keep the alignment of the whole, which copies depend on.
        limit = bytes <= limit ? bytes
                               : round_down(limit, what.item.size() * (limit >= 4 * kib ? cache_line : 1));
        if (what.fetches() && result.is_irregular()) {
            limit = deliveries::share_of(result, cursor{there}.take(limit).bytes(), what.item);
        }
        const piece part = there.take(limit);
        bytes -= part.bytes();
        std::byte* packed = stage(what.for_part(bytes == 0), region, part);
        const tails ends{
            what.writes() ? pack(packed, source, what.source_bytes(part.bytes()), may_lend) : byte_view{},
            what.fetches() ? expect(result, part.bytes(), what.item) : std::span<std::byte>{}};
        if (ends.of_request.size() >= least_lent_) {
            last_lent_source_ = sent_ + 1;
            if (!frees_sources_early_) last_fetch_ = last_lent_source_;
        }
        if (part.bytes() >= least_lent_ && what.code == opcode::get) last_lent_result_ = sent_ + 1;
        if (!ends.of_request.empty() || !ends.of_reply.empty()) {
            send(bytes == 0 ? at_end : more_requests, ends);
        }
    }
    if (staged_ > 0 && used() >= least_tail_) send(at_end);
}

// A command for each column, in about `room` bytes. It leaves all to the caller unless that side is
// contiguous.
[[gnu::flatten]] std::size_t requester::append_columns(action what, region_id region, cursor& there,
                                                       std::size_t bytes, cursor& source, cursor& result,
                                                       std::size_t room) {
    const piece from = what.writes() ? cursor{source}.take(bytes) : piece{0, bytes};
    const piece to = what.fetches() ? cursor{result}.take(bytes) : piece{0, bytes};
    if (from.block < bytes || to.block < bytes || what.item.has_hole()) return 0;

    room -= std::min(room, cursor::most_columns * (command::max_size + 7));
    const std::size_t done = there.take_columns(
        std::min(bytes, room / directions_of(what)), [&](const piece& rows, const piece& among) {
            std::byte* packed = stage(what, region, rows);
            if (what.writes()) copy_rows(rows.packed_at(address_of(packed)), among.shifted(from.start));
            if (what.fetches()) expect(among.shifted(to.start), what.item);
        });
    if (done > 0 && what.writes()) source.take(done);
    if (done > 0 && what.fetches()) result.take(done);
    return done;
}

// One command for as many rows as fit in `room`.
std::size_t requester::append_list(action what, region_id region, cursor& there, std::size_t bytes,
                                   cursor& source, cursor& result, std::size_t room) {
    std::size_t limit = std::min(bytes, room);
    if (what.fetches() && result.is_irregular())
        limit = std::min(limit, deliveries::share_of(result, limit, what.item));
    if (staged_ == 0) open();
    listed_row* place = command::rows_of(open_request_ + staged_);
    const row_list rows = there.take_list_into(place, [&](std::size_t length, std::size_t all) {
        return all <= limit && length * sizeof(listed_row) + all * directions_of(what) <= room;
    });
    if (rows.rows.empty()) return 0;
    std::byte* packed = stage(what, region, rows);
    if (what.writes()) pack(packed, source, rows.bytes(), false);
    if (what.fetches()) expect(result, rows.bytes(), what.item, false);
    return rows.bytes();
}

// Returns the bytes instead, if the link had better take them from where they lie.
byte_view requester::pack(std::byte* to, cursor& source, std::size_t bytes, bool may_lend) const {
    if (source.is_listed() || source.has_columns()) return gather(to, source, bytes), byte_view{};
    byte_view tail;
    source.walk(bytes, [&](const piece& from) {
        if (from.block == bytes && bytes >= least_tail_ && may_lend) {
            tail = {pointer_to(from.start), bytes};
        } else if (from.count == 1) {
            copy_to_cold(to, pointer_to(from.start), from.block);
        } else {
            copy_rows(from.packed_at(address_of(to)), from);
        }
        to += from.bytes();
    });
    return tail;
}

// Returns the place of the bytes, if the link had better put them there itself.
std::span<std::byte> requester::expect(cursor& result, std::size_t bytes, element item, bool may_be_tail) {
    reply_bytes_ += bytes;
    last_fetch_ = sent_ + 1;
    if (may_be_tail && bytes >= least_tail_ && !item.has_hole() && is_one_piece(result, bytes)) {
        return {pointer_to(result.take(bytes).start), bytes};
    }
    deliveries_of(sent_ + 1).add(result, bytes, item);
    return {};
}

void requester::stage_whole(const chained_command& order) {
    const auto& [what, region, there, source, result] = order;
    std::byte* packed = stage(what, region, there);
    if (what.writes() && source.count == 1) {
        copy_bytes(packed, pointer_to(source.start), source.block);
    } else if (what.writes()) {
        copy_rows(source.packed_at(address_of(packed)), source);
    }
    if (what.fetches()) expect(result, what.item);
    if (what.code == opcode::get && there.bytes() >= least_lent_) last_lent_result_ = sent_ + 1;
}

requester::ticket requester::announce(action what, region_id region, std::uint64_t offset,
                                      byte_view payload) {
    const std::size_t bytes = std::max<std::size_t>(payload.size(), 1);
    const std::lock_guard guard{lock_};
    announcement_follows_.set(false);
    await_lent_results();
    if (used() + command::max_size + padded(bytes) > capacity_) send(more_requests);
    stage_whole({what, region, {offset, bytes}, {address_of(payload.data()), bytes}});
    send_promptly();
    return ticket{sent_};
}

requester::ticket_run requester::issue_chain(std::span<const chained_command> guards,
                                             std::span<const chained_command> commands) {
    const auto exchanged_by = [](const chained_command& order) {
        const std::size_t bytes = order.there.bytes();
        return command::size_for(order.there) + padded(order.what.source_bytes(bytes)) +
               (order.what.fetches() ? bytes : 0);
    };
    std::size_t total = sizeof(verdict) + guards.size() * sizeof(command);
    for (const chained_command& each : commands) total += exchanged_by(each);

    const std::lock_guard guard{lock_};
    await_lent_results();
    if (staged_ > 0) send(more_requests);  // Or its refusal would be taken for the chain's.
    const auto sent_so_far = [&, first = ticket{sent_ + 1}] { return ticket_run{first, ticket{sent_}}; };
    for (const chained_command& each : guards) stage_whole(each);
    if (total <= capacity_) {
        for (const chained_command& each : commands) stage_whole(each);
        send_promptly();
        return sent_so_far();
    }

    finish_through(last_operation());
    if (has_refusal(sent_so_far())) return sent_so_far();
    for (const chained_command& each : commands) {
        await_lent_results();
        make_room();
        const chained_command& marker =
            guards.front();  // It keeps the order within its request, and before it.
        if (each.what.code >= opcode::compare_swap) {
            if (staged_ == 0) stage_whole(marker);
            stage_whole(each);
            continue;
        }
        cursor there{each.there};
        cursor source{each.source};
        cursor result{each.result};
        append(each.what, each.region, there, each.there.bytes(), source, result, &marker);
    }
    staged_ > 0 ? send_promptly() : await_departure();
    return sent_so_far();
}

requester::ticket requester::probe(region_id region, std::uint64_t start) {
    const std::lock_guard guard{lock_};
    if (staged_ > 0) send(more_requests);
    const std::uint64_t operation = last_operation_;
    std::erase_if(probes_, [&](std::uint64_t each) { return each <= answered_.get(); });
    probes_.push_back(sent_ + 1);
    stage(guard_action, region, {start, 1});
    send(more_requests);
    last_operation_ = operation;
    return ticket{sent_};
}

void requester::send_signal(region_id region, std::size_t word, std::span<const std::uint64_t> values,
                            then next) {
    await_lent_results();
    const std::uint64_t operation = last_operation();
    const bool is_awaited = (next == then::completes ? operation : last_fetch_) > answered_.get();
    make_room();
    for (const std::uint64_t value : values) {
        store(stage(signal_action, region, {word++, sizeof value}), value);
    }
    send(is_awaited ? awaits_reply : leaves);
    last_operation_ = operation;
    await_departure();
}

void requester::signal(region_id region, std::size_t word, std::span<const std::uint64_t> values, then next) {
    const std::lock_guard guard{lock_};
    send_signal(region, word, values, next);
}

bool requester::signal_if_busy(region_id region, std::size_t word, std::uint64_t value) {
    const std::lock_guard guard{lock_};
    if (staged_ == 0) {
        collect_all();
        if (answered_.get() == sent_) return false;
    }
    send_signal(region, word, {&value, 1}, then::goes_on);
    return true;
}

std::uint64_t requester::call(region_id region, std::uint64_t selector) {
    std::uint64_t result = 0;
    const std::lock_guard guard{lock_};
    make_room();
    store(stage(call_action, region, {selector, sizeof result}), std::uint64_t{0});
    expect({address_of(&result), sizeof result}, {});
    finish_through(sent_ + 1);
    check();
    return result;
}

}  // namespace farside
