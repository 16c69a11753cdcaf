#include "native/key.hpp"

#include <sodium.h>

#include "base/error.hpp"

namespace farside::native {

static_assert(std::has_unique_object_representations_v<key_fields> &&
              sizeof(key_fields) + 8 == sizeof(region_key));

region_key seal(const key_fields& fields, std::uint64_t group_secret) {
    region_key key;
    store(key.words.data(), fields);
    const std::array<std::uint64_t, crypto_shorthash_KEYBYTES / 8> secret{group_secret};
    crypto_shorthash(reinterpret_cast<unsigned char*>(&key.words.back()),
                     reinterpret_cast<const unsigned char*>(&fields), sizeof fields,
                     reinterpret_cast<const unsigned char*>(secret.data()));
    return key;
}

key_fields unseal(const region_key& key, std::uint64_t group_secret) {
    const auto fields = load<key_fields>(key.words.data());
    if (seal(fields, group_secret) != key) {
        fail(errc::key,
             "the key is damaged, or is not one of this group's. Pass what region::key() has returned.");
    }
    return fields;
}

permissions permissions_for(access_flags access) {
    const auto if_given = [&](access_flags flag, auto... codes) {
        return (access | flag) == access ? (permissions::bit_of(codes) | ...) : 0;
    };
    return {static_cast<std::uint8_t>(
        if_given(access_flags::read, opcode::get) |
        if_given(access_flags::write, opcode::put, opcode::strong_put) |
        if_given(access_flags::atomic, opcode::accumulate, opcode::fetch_accumulate, opcode::compare_swap))};
}

void fail_stale() {
    fail(errc::key,
         "the key is stale: its owner has destroyed the region. Complete all operations before it does.");
}

}  // namespace farside::native
