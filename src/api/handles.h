#pragma once

#include <memory>
#include <string_view>
#include <typeinfo>
#include <utility>

// A handle is a number that is never used twice, in the guise of a pointer. It stands for an object
// whose type says which C type it hides behind, and what messages call it:
//
//   struct ModelObject {
//     using Handle = linnet_model;
//     static constexpr std::string_view kKind = "model";
//   };
namespace linnet::api {

struct HandleKind {
  const std::type_info* type;
  std::string_view name;
};

void* add_handle(std::shared_ptr<void> object, HandleKind kind);
std::shared_ptr<void> find_handle(const void* handle, HandleKind kind, std::string_view argument);
std::shared_ptr<void> remove_handle(const void* handle, HandleKind kind);

// A new handle, which holds a reference to `object`.
template <typename Object>
typename Object::Handle* publish(std::shared_ptr<Object> object) {
  return static_cast<typename Object::Handle*>(
      add_handle(std::move(object), {&typeid(Object), Object::kKind}));
}

// Throws if the handle is null, stale or of another kind. Keep the result while using the object.
template <typename Object>
std::shared_ptr<Object> lookup(const typename Object::Handle* handle,
                               std::string_view argument = Object::kKind) {
  return std::static_pointer_cast<Object>(
      find_handle(handle, {&typeid(Object), Object::kKind}, argument));
}

// The same, but null gives null.
template <typename Object>
std::shared_ptr<Object> lookup_optional(const typename Object::Handle* handle,
                                        std::string_view argument = Object::kKind) {
  return handle != nullptr ? lookup<Object>(handle, argument) : nullptr;
}

// Ends the handle, and returns its reference for the caller to drop. Null gives null.
template <typename Object>
std::shared_ptr<Object> retire(const typename Object::Handle* handle) {
  return std::static_pointer_cast<Object>(remove_handle(handle, {&typeid(Object), Object::kKind}));
}

}  // namespace linnet::api
