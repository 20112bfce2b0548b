// Hides what is likely to be a password, a key or a token. A value is known by its name, as in --api-key X,
// by its place in a URL or a header, or by its shape, as in hf_.... Ordinary words such as --max-tokens stay.
// Hiding twice changes nothing more, so text may pass through here both when it is stored and when it is read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::inline base {

constexpr std::string_view kHiddenSecret = "<hidden>";

// A command as it is typed, a message, or what a program printed.
std::string without_secrets(std::string_view text);
// Python or C++, in which only literals and comments can hold a secret. Every line keeps its number.
std::string source_without_secrets(std::string_view source);
// The value of a variable or a setting, which its name may give away.
std::string value_without_secrets(const std::string& name, const std::string& value);
std::vector<std::string> command_without_secrets(const std::vector<std::string>& words);

// A command for the user to run. Each secret is a variable, HIDDEN_1 and so on, without which a shell refuses it.
std::string suggested_command(const std::vector<std::string>& words);

}  // namespace hotwarp::inline base
