// libLLVM's demangler in a loop:  demangler FILE ROUNDS names|types
//
// FILE has a name, a tab and a scalar type on each line. With `names` the types are parsed before
// the clock starts; with `types` the loop also parses each one and prints its vector type.
// Prints what each name means, and then the loop's CPU seconds.

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/VFABIDemangler.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/raw_ostream.h"

#include <ctime>
#include <fstream>

namespace {

struct Question {
  std::string name;
  std::string typeText;
  llvm::FunctionType *type;
};

llvm::FunctionType *parseSignature(const std::string &text, const llvm::Module &module) {
  llvm::SMDiagnostic error;
  llvm::Type *type = llvm::parseType(text, error, module);
  if (!type)
    llvm::reportFatalUsageError(error.getMessage());
  return llvm::cast<llvm::FunctionType>(type);
}

std::optional<llvm::VFInfo> widen(const Question &question, const llvm::Module &module,
                                  std::string &vectorType) {
  llvm::FunctionType *type = parseSignature(question.typeText, module);
  std::optional<llvm::VFInfo> info = llvm::VFABI::tryDemangleForVFABI(question.name, type);
  vectorType.clear();
  if (info)
    llvm::raw_string_ostream(vectorType) << *llvm::VFABI::createFunctionType(*info, type);
  return info;
}

void printMeaning(const llvm::VFInfo &info) {
  // In the order of VFParamKind.
  const char *tokens[] = {"v", "l", "R", "L", "U", "ls", "Ls", "Rs", "Us", "u"};
  llvm::outs() << info.ScalarName << ' ' << info.VectorName << ' '
               << info.Shape.VF.getKnownMinValue() << ' ' << (info.isMasked() ? 'M' : 'N');
  for (const llvm::VFParameter &parameter : info.Shape.Parameters)
    if (parameter.ParamKind != llvm::VFParamKind::GlobalPredicate)
      llvm::outs() << ' ' << tokens[static_cast<int>(parameter.ParamKind)]
                   << parameter.LinearStepOrPos << 'a' << parameter.Alignment.value();
}

} // namespace

int main(int count, char **arguments) {
  if (count != 4)
    llvm::reportFatalUsageError("usage: demangler FILE ROUNDS names|types");
  const int rounds = std::stoi(arguments[2]);
  const bool withTypes = llvm::StringRef(arguments[3]) == "types";

  llvm::LLVMContext context;
  llvm::Module module("types", context);
  std::vector<Question> questions;
  std::ifstream file(arguments[1]);
  for (std::string name, type; std::getline(file, name, '\t') && std::getline(file, type);)
    questions.push_back({name, type, parseSignature(type, module)});

  std::string vectorType;
  auto demangle = [&](const Question &question) {
    return withTypes ? widen(question, module, vectorType)
                     : llvm::VFABI::tryDemangleForVFABI(question.name, question.type);
  };
  for (const Question &question : questions) {
    if (std::optional<llvm::VFInfo> info = demangle(question))
      printMeaning(*info);
    llvm::outs() << ' ' << vectorType << '\n';
  }

  const std::clock_t start = std::clock();
  for (int round = 0; round < rounds; round++)
    for (const Question &question : questions)
      demangle(question);
  llvm::outs() << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC << '\n';
}
