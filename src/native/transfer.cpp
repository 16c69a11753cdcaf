#include "native/transfer.hpp"

#include "base/error.hpp"

namespace farside::native {
namespace {

using detail::number_kind;
using detail::verb;

static_assert(static_cast<reduction>(atomic_op::read) == reduction::no_op &&
              static_cast<reduction>(atomic_op::bit_xor) == reduction::bit_xor);

scalar scalar_of(const detail::operation& asked) {
    if (asked.type == number_kind::real) return asked.type_bytes == 4 ? scalar::float32 : scalar::float64;
    // Only order depends on the sign, and unsigned words have the shortest paths.
    const bool has_sign = asked.type == number_kind::signed_integer &&
                          (asked.op == atomic_op::max || asked.op == atomic_op::min);
    return static_cast<scalar>(static_cast<int>(has_sign ? scalar::int8 : scalar::uint8) +
                               std::countr_zero(asked.type_bytes));
}

action action_of(const detail::operation& asked, action put) {
    if (asked.kind == verb::put) return put;
    if (asked.kind == verb::get) return get_action;
    if (asked.op > atomic_op::bit_xor ||
        (asked.op >= atomic_op::bit_and && asked.type == number_kind::real)) {
        fail(errc::op, "the operation is not defined for the type. Use an integer, or another atomic_op.");
    }
    if (asked.op == atomic_op::read && asked.kind == verb::accumulate) {
        fail(errc::op, "atomic_op::read changes nothing, and an accumulate fetches nothing. Use fetch().");
    }
    const opcode code = asked.kind == verb::accumulate ? opcode::accumulate
                        : asked.kind == verb::fetch    ? opcode::fetch_accumulate
                                                       : opcode::compare_swap;
    return {code, static_cast<reduction>(asked.op), {scalar_of(asked)}};
}

std::uint64_t reach_of(const strided& form, std::size_t stride) {
    if (form.rows > 1 && stride < form.row_bytes) {
        fail(errc::argument, "rows of {} bytes overlap at a stride of {}. Give strides in bytes.",
             form.row_bytes, stride);
    }
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(form.rows - 1, stride, &reach) ||
        __builtin_add_overflow(reach, form.row_bytes, &reach)) {
        fail(errc::range, "{} rows at a stride of {} reach past 2^63 bytes. Check both.", form.rows, stride);
    }
    return static_cast<std::uint64_t>(reach);
}

void spread(transfer& whole, const strided& form, std::size_t local_bytes) {
    if (form.rows == 0 || form.row_bytes == 0) {
        whole.there.block = whole.reach = 0;
        return;
    }
    if (form.row_bytes % whole.what.item.size() != 0) {
        fail(errc::argument, "a row of {} bytes does not hold whole numbers of {}. Give it in bytes.",
             form.row_bytes, whole.what.item.size());
    }
    if (const std::uint64_t needed = reach_of(form, form.local_stride); needed > local_bytes) {
        fail(errc::buffer, "the rows span {} bytes here, and the buffer has {}. Check the local stride.",
             needed, local_bytes);
    }
    whole.reach = reach_of(form, form.remote_stride);
    for (piece* side : {&whole.there, &whole.source, &whole.result}) {
        *side = {side->start, form.row_bytes};
        try_repeat(*side, form.rows,
                   static_cast<std::int64_t>(side == &whole.there ? form.remote_stride : form.local_stride));
    }
}

}  // namespace

transfer translate(const detail::operation& asked, action put) {
    const action what = action_of(asked, put);
    const std::size_t bytes = asked.is_one_number ? asked.type_bytes
                              : what.fetches()    ? asked.result.size()
                                                  : asked.source.size();
    const std::byte* source = asked.is_one_number ? asked.operands.data() : asked.source.data();
    if (!asked.is_one_number && what.writes() && asked.source.size() != bytes) {
        fail(errc::buffer, "the operands have {} bytes, and the results {}. Give one for each.",
             asked.source.size(), bytes);
    }
    if (bytes > 0 &&
        ((what.writes() && source == nullptr) || (what.fetches() && asked.result.data() == nullptr))) {
        fail(errc::buffer, "the buffer of {} bytes is null. Pass its address.", bytes);
    }
    transfer whole{what,
                   {static_cast<std::uint64_t>(asked.at), bytes},
                   bytes,
                   {address_of(source), what.source_bytes(bytes)},
                   {address_of(asked.result.data()), bytes},
                   asked.is_one_number};
    if (what.writes() && what.fetches() && overlap(whole.source, whole.result)) {
        fail(errc::buffer, "the operands and the results overlap. Give each its own buffer.");
    }
    if (asked.rows != nullptr) spread(whole, *asked.rows, bytes);
    return whole;
}

}  // namespace farside::native
