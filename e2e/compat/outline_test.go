package compat

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// An outline is the API of several packages, as the source of one package with no bodies, in which
// proxy.Options is Proxy_Options. Unlike the compiler's export data, any version of Go can read it.
//
// apidiff knows a type of another package only by its path and name. It would reject a type that became an alias of
// an internal one, and not look inside one that already was. So an outline declares each type of the module that
// the API reaches: under its exported name if it has one, wherever it is defined.
type outline struct {
	module  string
	seen    map[string]*types.Package // by path
	names   map[*types.TypeName]string
	pending []*types.TypeName // named, and not yet declared
	imports map[string]string // path to name
	source  strings.Builder
}

func outlineOf(module string, packages []*types.Package) string {
	o := &outline{module: module, seen: map[string]*types.Package{}, names: map[*types.TypeName]string{}, imports: map[string]string{}}
	var exported []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				exported = append(exported, object)
			}
		}
	}
	for _, object := range exported {
		if defined := o.definition(object); defined != nil && (defined == object || o.names[defined] == "") {
			o.names[defined] = exportedName(object)
		}
	}
	for _, object := range exported {
		o.declare(object)
	}
	for i := 0; i < len(o.pending); i++ {
		o.declareType(o.pending[i])
	}
	head := "package api\n\n"
	for _, path := range slices.Sorted(maps.Keys(o.imports)) {
		head += fmt.Sprintf("import %s %q\n", o.imports[path], path)
	}
	return head + "\n" + o.source.String()
}

func exportedName(object types.Object) string {
	pkg := object.Pkg().Name()
	return strings.ToUpper(pkg[:1]) + pkg[1:] + "_" + object.Name()
}

func (o *outline) owns(pkg *types.Package) bool {
	return pkg != nil && strings.HasPrefix(pkg.Path(), o.module+"/")
}

// definition returns the module's type that object is or stands for, or else nil.
func (o *outline) definition(object types.Object) *types.TypeName {
	_, isType := object.(*types.TypeName)
	if named, ok := types.Unalias(object.Type()).(*types.Named); ok && isType && named == named.Origin() && o.owns(named.Obj().Pkg()) {
		return named.Obj()
	}
	return nil
}

func (o *outline) line(format string, args ...any) { fmt.Fprintf(&o.source, format+"\n", args...) }

func (o *outline) declare(object types.Object) {
	name := exportedName(object)
	switch object := object.(type) {
	case *types.Const:
		if kind := o.spell(object.Type()); !strings.HasPrefix(kind, "untyped ") {
			name += " " + kind
		}
		o.line("const %s = %s", name, object.Val().ExactString())
	case *types.Var:
		o.line("var %s %s", name, o.spell(object.Type()))
	case *types.Func:
		o.line("func %s%s", name, strings.TrimPrefix(o.spell(object.Type()), "func"))
	case *types.TypeName:
		if defined := o.definition(object); o.names[defined] == name {
			o.declareType(defined)
		} else {
			o.line("type %s = %s", name, o.spell(types.Unalias(object.Type())))
		}
	}
}

func (o *outline) declareType(defined *types.TypeName) {
	named := defined.Type().(*types.Named)
	if fields, ok := named.Underlying().(*types.Struct); ok {
		o.line("type %s struct {", o.spell(named))
		for field := range fields.Fields() {
			if field.Embedded() {
				o.line("\t%s", o.spell(field.Type()))
			} else if field.Exported() {
				o.line("\t%s %s", field.Name(), o.spell(field.Type()))
			}
		}
		if !types.Comparable(named) || isHandle(named) {
			o.line("\t_ func()")
		}
		o.line("}")
	} else {
		o.line("type %s %s", o.spell(named), o.spell(named.Underlying()))
	}
	for _, method := range slices.SortedFunc(named.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) }) {
		if method.Exported() {
			o.line("func (%s) %s%s", o.spell(method.Signature().Recv().Type()), method.Name(), strings.TrimPrefix(o.spell(method.Type()), "func"))
		}
	}
}

// isHandle reports whether a struct is of use only by pointer, so that nobody can need to compare its values.
func isHandle(named *types.Named) bool {
	exported := slices.ContainsFunc(slices.Collect(named.Underlying().(*types.Struct).Fields()), (*types.Var).Exported)
	return !exported && named.NumMethods() > 0 && types.NewMethodSet(named).Len() == 0
}

var ownType = regexp.MustCompile(`«([^»]+)»\.(\w+)`)

// spell writes a type with the outline's names.
func (o *outline) spell(t types.Type) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		if o.owns(pkg) {
			o.seen[pkg.Path()] = pkg
			return "«" + pkg.Path() + "»"
		}
		o.imports[pkg.Path()] = pkg.Name()
		return pkg.Name()
	})
	return ownType.ReplaceAllStringFunc(text, func(reference string) string {
		parts := ownType.FindStringSubmatch(reference)
		object := o.seen[parts[1]].Scope().Lookup(parts[2])
		defined := o.definition(object)
		if defined == nil {
			return o.spell(types.Unalias(object.Type()))
		}
		if o.names[defined] == "" {
			o.names[defined] = defined.Pkg().Name() + "_" + defined.Name()
			o.pending = append(o.pending, defined)
		}
		return o.names[defined]
	})
}
