// Attributes. Keyvals are made by the host, so that they also work on its windows.
#include <functional>
#include <map>

#include "mpi/entry_points.hpp"
#include "mpi/fortran.hpp"
#include "mpi/host_internals.hpp"
#include "mpi/served_window.hpp"

namespace farside::mpi {
namespace {

struct attribute_value {
    void* in_c;
    MPI_Aint in_fortran;
};

struct keyval_record {
    // Runs the program's callback, in its language.
    std::function<int(MPI_Win win, int keyval, attribute_value value)> on_delete;
    MPI_Win_delete_attr_function* c_deleter = nullptr;
    void* c_extra = nullptr;
    int attributes = 0;
    // The host would reuse the number, so it hears of this only when the last attribute has gone.
    bool freed = false;
};

struct keyval_registry {
    std::mutex lock;
    std::map<int, keyval_record> records;
};

void record_keyval(int keyval, const keyval_record& record) {
    auto& registry = immortal<keyval_registry>();
    const std::lock_guard guard{registry.lock};
    registry.records[keyval] = record;
}

// Also checks the keyval.
keyval_record count_attributes(int keyval, int change) {
    auto& registry = immortal<keyval_registry>();
    const std::lock_guard guard{registry.lock};
    const auto found = registry.records.find(keyval);
    if (found == registry.records.end()) {
        fail(errc::keyval, "{:#x} is not a keyval of the program's for windows. Use MPI_Win_create_keyval.",
             keyval);
    }
    found->second.attributes += change;
    keyval_record record = found->second;
    if (record.freed && record.attributes == 0) {
        registry.records.erase(found);
        call_host<"MPI_Win_free_keyval">(&keyval);
    }
    return record;
}

MPI_Aint fortran_view(const attribute& held) {
    return held.fortran_value ? *held.fortran_value : reinterpret_cast<MPI_Aint>(held.c_value);
}

auto find_attribute(served_window& where, int keyval) {
    return std::find_if(where.attributes.begin(), where.attributes.end(),
                        [&](const attribute& each) { return each.keyval == keyval; });
}

std::optional<attribute_value> user_value(served_window& where, int keyval) {
    count_attributes(keyval, 0);
    const std::lock_guard guard{where.lock};
    const auto found = find_attribute(where, keyval);
    if (found == where.attributes.end()) return std::nullopt;
    return attribute_value{found->c_value, fortran_view(*found)};
}

std::optional<attribute_value> value_of(served_window& where, int keyval) {
    switch (keyval) {
        case MPI_WIN_BASE: return attribute_value{where.base, reinterpret_cast<MPI_Aint>(where.base)};
        case MPI_WIN_SIZE: return attribute_value{&where.size, where.size};
        case MPI_WIN_DISP_UNIT: return attribute_value{&where.disp_unit, where.disp_unit};
        case MPI_WIN_CREATE_FLAVOR: return attribute_value{&where.flavor, where.flavor};
        case MPI_WIN_MODEL: return attribute_value{&where.model, where.model};
        default: return user_value(where, keyval);
    }
}

// MPICH numbers each predefined keyval one higher in Fortran.
int keyval_from_fortran(fortran_integer keyval) {
#ifdef MPICH
    if (keyval > MPI_WIN_BASE && keyval <= MPI_WIN_MODEL + 1 && keyval % 2 == 0) return keyval - 1;
#endif
    return keyval;
}

void remove(served_window& where, int keyval) {
    const std::optional<attribute_value> value = user_value(where, keyval);
    if (!value) return;
    const keyval_record record = count_attributes(keyval, 0);
    const int result = record.on_delete ? record.on_delete(where.handle, keyval, *value) : MPI_SUCCESS;
    if (result != MPI_SUCCESS) {
        fail(errc::system, "the delete callback of keyval {:#x} returned {}, so the attribute stays.", keyval,
             result);
    }
    std::unique_lock guard{where.lock};
    const auto found = find_attribute(where, keyval);
    if (found == where.attributes.end()) return;
    where.attributes.erase(found);
    guard.unlock();
    count_attributes(keyval, -1);
}

void replace(served_window& where, attribute fresh) {
    const int keyval = fresh.keyval;
    remove(where, keyval);
    count_attributes(keyval, +1);
    const std::lock_guard guard{where.lock};
    where.attributes.push_back(std::move(fresh));
}

void record_c_keyval(int keyval, MPI_Win_delete_attr_function* deleter, void* extra) {
    const auto on_delete = [=](MPI_Win win, int key, attribute_value value) -> int {
        return deleter != nullptr ? deleter(win, key, value.in_c, extra) : MPI_SUCCESS;
    };
    record_keyval(keyval, {.on_delete = on_delete, .c_deleter = deleter, .c_extra = extra});
}

int create_keyval(MPI_Win_copy_attr_function* copier, MPI_Win_delete_attr_function* deleter, int* keyval,
                  void* extra) {
    const int result = call_host<"MPI_Win_create_keyval">(copier, deleter, keyval, extra);
    if (result == MPI_SUCCESS) record_c_keyval(*keyval, deleter, extra);
    return result;
}

using fortran_deleter = void(callback_integer* window, callback_integer* keyval, MPI_Aint* value,
                             MPI_Aint* extra, callback_integer* ierror);

void create_fortran_keyval(void* copier, fortran_deleter* deleter, fortran_integer* keyval, MPI_Aint* extra,
                           fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    call_host<"mpi_win_create_keyval_", void>(copier, deleter, keyval, extra, &result);
    set_ierror(ierror, result);
    if (result != MPI_SUCCESS) return;
    const auto on_delete = [deleter, state = *extra](MPI_Win win, int key, attribute_value value) mutable {
        callback_integer window{window_handle::to_integer(win)};
        callback_integer fortran_key{key};
        callback_integer answer{MPI_SUCCESS};
        if (deleter != nullptr) deleter(&window, &fortran_key, &value.in_fortran, &state, &answer);
        return answer.get();
    };
    record_keyval(*keyval, {.on_delete = on_delete});
}

// Open MPI's C++ bindings pass callbacks of their own, in C.
int create_cxx_keyval(void* copier, MPI_Win_delete_attr_function* deleter, int* keyval, void* extra,
                      int flags, void* bindings_extra) {
    const int result = call_private<"ompi_cxx_attr_create_keyval_win", int>(copier, deleter, keyval, extra,
                                                                            flags, bindings_extra);
    if (result == MPI_SUCCESS) record_c_keyval(*keyval, deleter, extra);
    return result;
}

// MPICH's bindings make a keyval as in C, and then name a proxy that calls its callbacks in their language.
template <call_name Name>
void set_proxy(int keyval, void* copy_proxy, void* delete_proxy) {
    call_private<Name, void>(keyval, copy_proxy, delete_proxy);
    auto& registry = immortal<keyval_registry>();
    const std::lock_guard guard{registry.lock};
    const auto found = registry.records.find(keyval);
    if (found == registry.records.end() || found->second.c_deleter == nullptr) return;
    found->second.on_delete = [delete_proxy, deleter = found->second.c_deleter,
                               extra = found->second.c_extra](MPI_Win win, int key, attribute_value value) {
        const auto call = [&]<class... Args>(Args... arguments) {
            return reinterpret_cast<int (*)(Args...)>(delete_proxy)(arguments...);
        };
        // After MPICH 5.0 a proxy is no longer told that the value is a pointer.
        constexpr int is_pointer = 0;
        return find_in_host("PMPIX_Win_create_keyval_x") != nullptr
                   ? call(deleter, win, key, value.in_c, extra)
                   : call(deleter, win, key, is_pointer, value.in_c, extra);
    };
}

int free_keyval(int* keyval) {
    if (keyval != nullptr) {
        auto& registry = immortal<keyval_registry>();
        const std::lock_guard guard{registry.lock};
        const auto found = registry.records.find(*keyval);
        if (found != registry.records.end() && found->second.attributes > 0) {
            found->second.freed = true;
            *keyval = MPI_KEYVAL_INVALID;
            return MPI_SUCCESS;
        }
        registry.records.erase(*keyval);
    }
    return call_host<"MPI_Win_free_keyval">(keyval);
}

int set_attribute(MPI_Win win, int keyval, void* value) {
    const auto body = [&](served_window& where) { replace(where, {keyval, nullptr, value}); };
    return serve<"MPI_Win_set_attr">(win, body, win, keyval, value);
}

int get_attribute(MPI_Win win, int keyval, void** value, int* flag) {
    const auto body = [&](served_window& where) {
        const auto found = value_of(where, keyval);
        if (found) required(value, "attribute_val") = found->in_c;
        required(flag, "flag") = found ? 1 : 0;
    };
    return serve<"MPI_Win_get_attr">(win, body, win, keyval, value, flag);
}

int delete_attribute(MPI_Win win, int keyval) {
    return serve<"MPI_Win_delete_attr">(
        win, [&](served_window& where) { remove(where, keyval); }, win, keyval);
}

void set_fortran_attribute(fortran_integer* win, fortran_integer* keyval, MPI_Aint* value,
                           fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    if (MPI_Win ours = window_from_fortran(win); ours != MPI_WIN_NULL) {
        result = serve<"MPI_Win_set_attr">(ours, [&](served_window& where) {
            auto kept = std::make_unique<MPI_Aint>(*value);
            void* in_c = kept.get();
            replace(where, {*keyval, std::move(kept), in_c});
        });
    } else {
        call_host<"mpi_win_set_attr_", void>(win, keyval, value, &result);
    }
    set_ierror(ierror, result);
}

void get_fortran_attribute(fortran_integer* win, fortran_integer* keyval, MPI_Aint* value,
                           fortran_integer* flag, fortran_integer* ierror) {
    fortran_integer result = MPI_SUCCESS;
    if (MPI_Win ours = window_from_fortran(win); ours != MPI_WIN_NULL) {
        result = serve<"MPI_Win_get_attr">(ours, [&](served_window& where) {
            const auto found = value_of(where, keyval_from_fortran(*keyval));
            if (found) *value = found->in_fortran;
            *flag = found ? 1 : 0;
        });
    } else {
        call_host<"mpi_win_get_attr_", void>(win, keyval, value, flag, &result);
    }
    set_ierror(ierror, result);
}

}  // namespace

void delete_attributes(served_window& dying) {
    while (!dying.attributes.empty()) remove(dying, dying.attributes.back().keyval);
}

void add_attribute_calls(entry_points& calls) {
    calls.add("MPI_Win_create_keyval", create_keyval);
    calls.add("MPI_Win_free_keyval", free_keyval);
    calls.add("MPI_Win_set_attr", set_attribute);
    calls.add("MPI_Win_get_attr", get_attribute);
    calls.add("MPI_Win_delete_attr", delete_attribute);
    calls.add("ompi_cxx_attr_create_keyval_win", create_cxx_keyval);
    calls.add("MPII_Keyval_set_proxy", set_proxy<"MPII_Keyval_set_proxy">);
    calls.add("MPIR_Keyval_set_proxy", set_proxy<"MPIR_Keyval_set_proxy">);
    calls.add("mpi_win_create_keyval_", create_fortran_keyval);
    calls.add("mpi_win_set_attr_", set_fortran_attribute);
    calls.add("mpi_win_get_attr_", get_fortran_attribute);
}

}  // namespace farside::mpi
